// RUN: ROUNDTRIP
// RUN: GENERIC_ROUNDTRIP

func.func @ops(%q: tensor<2x4xi8>, %t: tensor<256xui8>, %x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>, %b: tensor<3xf32>, %m: tensor<2x4xf32>, %n: tensor<4x3xf32>, %z: tensor<f32>, %i: tensor<3xi64>) {
  // CHECK: %lookup = nn.lookup "lookup"(%q, %t) : (tensor<2x4xi8>, tensor<256xui8>) -> tensor<2x4xui8>
  %lookup = nn.lookup "lookup"(%q, %t) : (tensor<2x4xi8>, tensor<256xui8>) -> tensor<2x4xui8>
  // CHECK: %conv = nn.conv "conv"(%x, %w, %b) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>, tensor<3xf32>) -> tensor<1x3x4x4xf32>
  %conv = nn.conv "conv"(%x, %w, %b) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>, tensor<3xf32>) -> tensor<1x3x4x4xf32>
  // CHECK: %conv_transpose = nn.conv_transpose "conv_transpose"(%x, %w) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 2, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, -1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x9x4xf32>
  %conv_transpose = nn.conv_transpose "conv_transpose"(%x, %w) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 2, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, -1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x9x4xf32>
  // CHECK: %matmul = nn.matmul "matmul"(%m, %n, %b) : (tensor<2x4xf32>, tensor<4x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %matmul = nn.matmul "matmul"(%m, %n, %b) : (tensor<2x4xf32>, tensor<4x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  // CHECK: %pool = nn.pool "pool"(%x) {kind = "average", axes = array<i64: 2, 3>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, count_padding = true} : (tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32>
  %pool = nn.pool "pool"(%x) {kind = "average", axes = array<i64: 2, 3>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, count_padding = true} : (tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32>
  // CHECK: %reduce = nn.reduce "reduce"(%q) {kind = "sum", axes = array<i64: 1>, keep_axes = true} : (tensor<2x4xi8>) -> tensor<2x1xi32>
  %reduce = nn.reduce "reduce"(%q) {kind = "sum", axes = array<i64: 1>, keep_axes = true} : (tensor<2x4xi8>) -> tensor<2x1xi32>
  // CHECK: %softmax = nn.softmax "softmax"(%m) {axes = array<i64: 1>} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %softmax = nn.softmax "softmax"(%m) {axes = array<i64: 1>} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  // CHECK: %log = nn.log_softmax "log"(%m) {axes = array<i64: 1>}
  %log = nn.log_softmax "log"(%m) {axes = array<i64: 1>} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  // CHECK: %norm = nn.norm "norm"(%m) {kind = "rms", axes = array<i64: 1>, epsilon = 5.000000e-01 : f64}
  %norm = nn.norm "norm"(%m) {kind = "rms", axes = array<i64: 1>, epsilon = 0.5} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  // CHECK: %running = nn.cumulate "running"(%q) {kind = "sum", axis = 1 : i64, reverse = true}
  %running = nn.cumulate "running"(%q) {kind = "sum", axis = 1, reverse = true} : (tensor<2x4xi8>) -> tensor<2x4xi8>
  // CHECK: %reshape = nn.reshape "reshape"(%m) {shape = array<i64: 8>} : (tensor<2x4xf32>) -> tensor<8xf32>
  %reshape = nn.reshape "reshape"(%m) {shape = array<i64: 8>} : (tensor<2x4xf32>) -> tensor<8xf32>
  // CHECK: %transpose = nn.transpose "transpose"(%m) {order = array<i64: 1, 0>} : (tensor<2x4xf32>) -> tensor<4x2xf32>
  %transpose = nn.transpose "transpose"(%m) {order = array<i64: 1, 0>} : (tensor<2x4xf32>) -> tensor<4x2xf32>
  // CHECK: %broadcast = nn.broadcast "broadcast"(%b) {shape = array<i64: 2, 3>} : (tensor<3xf32>) -> tensor<2x3xf32>
  %broadcast = nn.broadcast "broadcast"(%b) {shape = array<i64: 2, 3>} : (tensor<3xf32>) -> tensor<2x3xf32>
  // CHECK: %pad = nn.pad "pad"(%m, %z) {before = array<i64: 1, 0>, after = array<i64: 0, 2>} : (tensor<2x4xf32>, tensor<f32>) -> tensor<3x6xf32>
  %pad = nn.pad "pad"(%m, %z) {before = array<i64: 1, 0>, after = array<i64: 0, 2>} : (tensor<2x4xf32>, tensor<f32>) -> tensor<3x6xf32>
  // CHECK: %concat = nn.concat "concat"(%m, %m) {axis = 0 : i64} : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<4x4xf32>
  %concat = nn.concat "concat"(%m, %m) {axis = 0 : i64} : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<4x4xf32>
  // CHECK: %slice = nn.slice "slice"(%m) {axes = array<i64: 1>, starts = array<i64: 3>, steps = array<i64: -2>, counts = array<i64: 2>} : (tensor<2x4xf32>) -> tensor<2x2xf32>
  %slice = nn.slice "slice"(%m) {axes = array<i64: 1>, starts = array<i64: 3>, steps = array<i64: -2>, counts = array<i64: 2>} : (tensor<2x4xf32>) -> tensor<2x2xf32>
  // CHECK: %gather = nn.gather "gather"(%m, %i) {axis = 1 : i64} : (tensor<2x4xf32>, tensor<3xi64>) -> tensor<2x3xf32>
  %gather = nn.gather "gather"(%m, %i) {axis = 1 : i64} : (tensor<2x4xf32>, tensor<3xi64>) -> tensor<2x3xf32>
  func.return
}

// The region is signless, and a symbolic extent of the result is an operand.
// CHECK-LABEL: @elementwise
// CHECK:       %y = nn.elementwise "y"(%a = %x, %b = %bias) [%n] : tensor<?x4xui8> {
// CHECK-NEXT:    %sum = arith.addi %a, %b : i8
// CHECK-NEXT:    te.yield %sum : i8
func.func @elementwise(%x: tensor<?x4xui8>, %bias: tensor<4xui8>, %n: index) {
  %y = nn.elementwise "y"(%a = %x, %b = %bias) [%n] : tensor<?x4xui8> {
    %sum = arith.addi %a, %b : i8
    te.yield %sum : i8
  }
  func.return
}

// CHECK-LABEL: @sampling
// CHECK-NEXT:  nn.grid_sample "g"(%x, %grid) {method = "cubic", outside = "border"}
// CHECK-NEXT:  nn.roi_align "r"(%g, %boxes, %images) {kind = "max", counts = array<i64: 2, 2>}
func.func @sampling(%x: tensor<1x3x4x4xf32>, %grid: tensor<1x6x5x2xf32>, %boxes: tensor<7x4xf32>, %images: tensor<7xi64>) -> tensor<7x3x2x2xf32> {
  %g = nn.grid_sample "g"(%x, %grid) {method = "cubic", outside = "border"} : (tensor<1x3x4x4xf32>, tensor<1x6x5x2xf32>) -> tensor<1x3x6x5xf32>
  %r = nn.roi_align "r"(%g, %boxes, %images) {kind = "max", counts = array<i64: 2, 2>} : (tensor<1x3x6x5xf32>, tensor<7x4xf32>, tensor<7xi64>) -> tensor<7x3x2x2xf32>
  func.return %r : tensor<7x3x2x2xf32>
}

// CHECK-LABEL: @ranking
// CHECK-NEXT:  nn.top_k "i"(%x) {axis = 1 : i64, count = 3 : i64}
// CHECK-NEXT:  nn.take_along "v"(%x, %i)
// CHECK-NEXT:  nn.threshold "t"(%v)
func.func @ranking(%x: tensor<2x5xf32>) -> tensor<2x3xi8> {
  %i = nn.top_k "i"(%x) {axis = 1, count = 3} : (tensor<2x5xf32>) -> tensor<2x3xi64>
  %v = nn.take_along "v"(%x, %i) {axis = 1} : (tensor<2x5xf32>, tensor<2x3xi64>) -> tensor<2x3xf32>
  %t = nn.threshold "t"(%v) {thresholds = dense<[0.0, 1.5]> : tensor<2xf32>, lowest = -1} : (tensor<2x3xf32>) -> tensor<2x3xi8>
  func.return %t : tensor<2x3xi8>
}

// CHECK: %y = nn.resize "y"(%x) {axes = array<i64: 0>, counts = array<i64: 3>, scales = dense<1.500000e+00> : tensor<1xf32>, method = "linear", coordinates = "align_corners"} : (tensor<2x4xf32>) -> tensor<3x4xf32>
func.func @resize(%x: tensor<2x4xf32>) {
  %y = nn.resize "y"(%x) {axes = array<i64: 0>, counts = array<i64: 3>, scales = dense<1.500000e+00> : tensor<1xf32>, method = "linear", coordinates = "align_corners"} : (tensor<2x4xf32>) -> tensor<3x4xf32>
  func.return
}

func.func @boxes(%boxes: tensor<9x4xf32>, %scores: tensor<3x9xf32>) {
  // CHECK: nn.suppress "y"(%boxes, %scores) {{.*}}count = 5{{.*}} -> tensor<3x5xi32>
  %y = nn.suppress "y"(%boxes, %scores) {count = 5, least_score = 0.5, most_overlap = 0.25} : (tensor<9x4xf32>, tensor<3x9xf32>) -> tensor<3x5xi32>
  func.return
}
