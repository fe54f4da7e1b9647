// RUN: xdsl-opt %s -p model-name-layers,model-form-layers,model-outline-layers,nn-to-te,sched-to-loops,model-share-layers | filecheck %s

// The weights become an argument, and each call keeps the name of its layer.
// CHECK:      func.func private @main_a({{.*}}memref<2x2xf32> {llvm.noalias, tenfold.constant})
// CHECK-NOT:  func.func private
// CHECK:      memref.get_global @u
// CHECK-NEXT: func.call @main_a({{.*}}) {tenfold.layer = "a"}
// CHECK:      memref.get_global @v
// CHECK-NEXT: func.call @main_a({{.*}}) {tenfold.layer = "b"}
func.func @main(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %u = te.constant "u" dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %v = te.constant "v" dense<[[5.0, 6.0], [7.0, 8.0]]> : tensor<2x2xf32>
  %a = nn.matmul "a"(%x, %u) : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %b = nn.matmul "b"(%a, %v) : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  func.return %b : tensor<3x2xf32>
}
