"""lit's REFUSALS: `xdsl-opt --split-input-file` that prints why each case is refused.

A case that is accepted, or that fails with anything but a `TenfoldError`, fails the test.
"""

import sys

from xdsl.xdsl_opt_main import xDSLOptMain

from tenfold.errors import TenfoldError


def main():
    tool = xDSLOptMain(args=[*sys.argv[1:], "--split-input-file"])
    chunks, extension = tool.prepare_input()
    accepted = []
    for chunk, line in chunks:
        module = tool.parse_chunk(chunk, extension, line)
        try:
            tool.apply_passes(module)
            tool.output_resulting_program(module)
        except TenfoldError as error:
            print(error, "// -----", sep="\n")
        else:
            accepted.append(f"the case at line {line + 1} was not refused")
    return "\n".join(accepted) or 0


if __name__ == "__main__":
    sys.exit(main())
