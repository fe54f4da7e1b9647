// RUN: xdsl-opt %s -p model-form-layers | filecheck %s --check-prefix LAYERS
// RUN: xdsl-opt %s -p model-form-layers,model-outline-layers,nn-to-te,sched-to-loops | filecheck %s

// A loop stays between the layers, and its body gets layers of its own.
// LAYERS:      nn.layer "before"
// LAYERS:      nn.loop "steps"
// LAYERS-NEXT:   nn.layer "next"
// LAYERS:      nn.if "either"
// LAYERS-NEXT:   nn.layer "after"

// The step's layer reads a row in place, and writes the stacked row, from which it is carried.
// CHECK-LABEL: func.func @main(
// CHECK:       %[[FIRST:.*]] = memref.get_global @constant
// CHECK-NEXT:  "memref.copy"(%[[FIRST]], %last)
// CHECK:       scf.for %step
// CHECK-NEXT:    %[[ROW:.*]] = native.row %before[%step]
// CHECK-NEXT:    %[[OUT:.*]] = native.row %all[%step]
// CHECK-NEXT:    func.call @main_next(%last, %[[ROW]], %[[OUT]])
// CHECK-NEXT:    "memref.copy"(%[[OUT]], %last)
// CHECK:       scf.if
// CHECK-NEXT:    func.call @main_after(%all, %either)
// CHECK-NEXT:  } else {
// CHECK:         cf.assert %{{.*}}, "not this way"
func.func @main(%c: tensor<i1>, %x: tensor<4x9xf32>) -> tensor<9x4xf32> {
  %first = te.constant "first" dense<1.0> : tensor<4xf32>
  %before = nn.transpose "before"(%x) {order = array<i64: 1, 0>} : (tensor<4x9xf32>) -> tensor<9x4xf32>
  %last, %all = nn.loop "steps" carry(%s = %first) over(%row = %before) : tensor<4xf32>, tensor<9x4xf32> {
    %next = nn.elementwise "next"(%a = %s, %b = %row) : tensor<4xf32> {
      %sum = arith.addf %a, %b : f32
      te.yield %sum : f32
    }
    te.yield %next, %next : tensor<4xf32>, tensor<4xf32>
  }
  %either = nn.if "either" %c then(%a = %all) : tensor<9x4xf32> {
    %after = nn.softmax "after"(%a) {axes = array<i64: 1>} : (tensor<9x4xf32>) -> tensor<9x4xf32>
    te.yield %after : tensor<9x4xf32>
  } else(%b) {
    nn.fail "not this way"
  }
  func.return %either : tensor<9x4xf32>
}
