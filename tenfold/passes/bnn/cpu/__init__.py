"""The CPU kernels for binarised layers, which `bnn-to-loops` and `bnn-to-extern` both write.

| File       | Job                                                            |
|------------|----------------------------------------------------------------|
| `stages`   | Any layer as integer weights over packed bits or bytes         |
| `choices`  | Which kernel a stage gets, and every tunable number            |
| `lanes`    | One image, a neuron in each lane: popcounts and byte products  |
| `minority` | One image, a neuron in each bit: adds only the rarer inputs    |
| `sliced`   | An image in each bit, with the tables that `classes` makes     |
| `planes`   | Adders for numbers that are kept as one vector for each digit  |
| `boundary` | Words, pixels and tensors into the packed form, and back       |
| `unfused`  | A threshold, pool or flatten that is part of no layer          |
| `program`  | Chains the kernels, and deals a batch out to them              |
| `code`     | Writes the IR                                                  |
"""
