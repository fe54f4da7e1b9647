// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

func.func @control(%c: tensor<i1>, %x: tensor<4xf32>, %rows: tensor<9x4xui8>) {
  // CHECK: %last, %all = nn.loop "all" carry(%s = %x) over(%row = %rows) with(%flag = %c) reverse : tensor<4xf32>, tensor<9x4xui8> {
  // CHECK-NEXT: te.yield %s, %row : tensor<4xf32>, tensor<4xui8>
  %last, %all = nn.loop "all" carry(%s = %x) over(%row = %rows) with(%flag = %c) reverse : tensor<4xf32>, tensor<9x4xui8> {
    te.yield %s, %row : tensor<4xf32>, tensor<4xui8>
  }
  // CHECK: %done = nn.loop "done" carry(%more = %c) steps 5 conditional {tenfold.layer = "done"} : tensor<i1> {
  %done = nn.loop "done" carry(%more = %c) steps 5 conditional {tenfold.layer = "done"} : tensor<i1> {
    te.yield %more : tensor<i1>
  }
  // CHECK: %y = nn.if "y" %c then(%a = %x) : tensor<4xf32> {
  // CHECK: } else(%b) {
  // CHECK-NEXT: nn.fail "too short"
  %y = nn.if "y" %c then(%a = %x) : tensor<4xf32> {
    te.yield %a : tensor<4xf32>
  } else(%b) {
    nn.fail "too short"
  }
  func.return
}
