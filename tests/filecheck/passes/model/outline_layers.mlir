// RUN: xdsl-opt %s -p model-name-layers,model-form-layers,model-outline-layers | filecheck %s
// RUN: xdsl-opt %s -p model-name-layers,model-form-layers,model-outline-layers,nn-to-te,sched-to-loops | filecheck %s --check-prefix=BUFFERS

// CHECK-LABEL: func.func private @main_turned(
// CHECK-SAME:    tensor<2x3xi8> {tenfold.name = "rows", llvm.noalias}) -> (tensor<3x2xi8> {llvm.noalias})
// CHECK-SAME:    tenfold.layer = "turned", no_inline
// CHECK-NEXT:    nn.transpose

// The reshapes get no function. The input that is returned must be copied.
// CHECK-LABEL: func.func @main(
// CHECK-NEXT:    %rows = nn.reshape "rows"(%x)
// CHECK-NEXT:    %turned = func.call @main_turned(%rows)
// CHECK-NEXT:    %flat = nn.reshape "flat"(%turned)
// CHECK-NEXT:    %[[COPY:.*]] = func.call @main_output1(%x)
// CHECK-NEXT:    func.return %flat, %[[COPY]]

// They become views: the layer reads the caller's input, and writes the caller's output.
// BUFFERS-LABEL: func.func @main(
// BUFFERS-NEXT:    %rows = memref.reinterpret_cast %x to offset: [0], sizes: [2, 3]
// BUFFERS-NEXT:    %turned = memref.reinterpret_cast %flat to offset: [0], sizes: [3, 2]
// BUFFERS-NEXT:    func.call @main_turned(%rows, %turned)
// BUFFERS-NEXT:    func.call @main_output1(%x, %output1)
func.func @main(%x: tensor<6xi8>) -> (tensor<6xi8> {tenfold.name = "flat"}, tensor<6xi8>) {
  %rows = nn.reshape "rows"(%x) {shape = array<i64: 2, 3>} : (tensor<6xi8>) -> tensor<2x3xi8>
  %turned = nn.transpose "turned"(%rows) {order = array<i64: 1, 0>} : (tensor<2x3xi8>) -> tensor<3x2xi8>
  %flat = nn.reshape "flat"(%turned) {shape = array<i64: 6>} : (tensor<3x2xi8>) -> tensor<6xi8>
  func.return %flat, %x : tensor<6xi8>, tensor<6xi8>
}
