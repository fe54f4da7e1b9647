"""The runtimes that define a model's results, each made to show one layer at a time.

A layer gets the inputs that tenfold gave it. So a float's last bit, or the step of a quantiser that
it moves, cannot grow in the layers after it and pass for an error there.
"""
