"""lit's shell tests, with no way to sit one out in CI."""

import lit.formats
import lit.Test

from tests.support.environment import IN_CI


class StrictShTest(lit.formats.ShTest):
    def execute(self, test, litConfig):
        result = super().execute(test, litConfig)
        if IN_CI and result.code is lit.Test.UNSUPPORTED:
            return lit.Test.Result(lit.Test.FAIL, f"CI must run every test. {result.output}")
        return result
