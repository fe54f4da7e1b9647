// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the table has shape [3], not [256]
func.func @f(%q: tensor<2x4xi8>, %b: tensor<3xf32>) {
  %y = nn.lookup "y"(%q, %b) : (tensor<2x4xi8>, tensor<3xf32>) -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: data must be int8 or uint8
func.func @f(%m: tensor<2x4xf32>, %t: tensor<256xui8>) {
  %y = nn.lookup "y"(%m, %t) : (tensor<2x4xf32>, tensor<256xui8>) -> tensor<2x4xui8>
  func.return
}

// -----

// CHECK: expected 2 or 3 tensor(s)
func.func @f(%x: tensor<1x2x4x4xf32>) {
  %y = nn.conv "y"(%x) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x4x4xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: data must have 3 to 5 axes
func.func @f(%m: tensor<2x4xf32>, %n: tensor<4x3xf32>) {
  %y = nn.conv "y"(%m, %n) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: data_layout must be an order of NCHW
func.func @f(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>) {
  %y = nn.conv "y"(%x, %w) {data_layout = "NCWW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: the kernel needs 4 axes
func.func @f(%x: tensor<1x2x4x4xf32>, %m: tensor<2x4xf32>) {
  %y = nn.conv "y"(%x, %m) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x4x4xf32>, tensor<2x4xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: with groups=2, the kernel needs I
func.func @f(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>) {
  %y = nn.conv "y"(%x, %w) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>, groups = 2} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: strides must be 2 int32 numbers of at least 1
func.func @f(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>) {
  %y = nn.conv "y"(%x, %w) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 0>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: a window that spans 7 does not fit
func.func @f(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>) {
  %y = nn.conv "y"(%x, %w) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 3, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: the result must be a tensor<1x3x4x4xf32>
func.func @f(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>) {
  %y = nn.conv "y"(%x, %w) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x2x2xf32>
  func.return
}

// -----

// CHECK: the kernel needs I = 2
func.func @f(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>) {
  %conv_transpose = nn.conv_transpose "conv_transpose"(%x, %w) {data_layout = "NCHW", kernel_layout = "IOHW", strides = array<i64: 2, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, -1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x9x4xf32>
  func.return
}

// -----

// CHECK: padding of [1, 8] leaves nothing of an axis of 9
func.func @f(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>) {
  %conv_transpose = nn.conv_transpose "conv_transpose"(%x, %w) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 2, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 8, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x9x4xf32>
  func.return
}

// -----

// CHECK: bias has shape [2, 4]
func.func @f(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>, %m: tensor<2x4xf32>) {
  %y = nn.conv "y"(%x, %w, %m) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>, tensor<2x4xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: bias, like the result, must be float32
func.func @f(%x: tensor<1x2x4x4xf32>, %w: tensor<3x2x3x3xf32>, %i: tensor<3xi64>) {
  %y = nn.conv "y"(%x, %w, %i) {data_layout = "NCHW", kernel_layout = "OIHW", strides = array<i64: 1, 1>, dilation = array<i64: 1, 1>, padding = array<i64: 1, 1, 1, 1>} : (tensor<1x2x4x4xf32>, tensor<3x2x3x3xf32>, tensor<3xi64>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: it cannot multiply the shapes
func.func @f(%m: tensor<2x4xf32>) {
  %y = nn.matmul "y"(%m, %m) : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: the second factor, like the first, must be int8
func.func @f(%q: tensor<2x4xi8>, %n: tensor<4x3xf32>) {
  %y = nn.matmul "y"(%q, %n) : (tensor<2x4xi8>, tensor<4x3xf32>) -> tensor<2x3xi32>
  func.return
}

// -----

// CHECK: it needs numbers, not bools
func.func @f(%m: tensor<2x4xf32>, %n: tensor<4x3xf32>) {
  %y = nn.matmul "y"(%m, %n) : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<2x3xi1>
  func.return
}

// -----

// CHECK: but got "median"
func.func @f(%x: tensor<1x2x4x4xf32>) {
  %y = nn.pool "y"(%x) {kind = "median", axes = array<i64: 2, 3>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x2x4x4xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: it needs one or more axes
func.func @f(%x: tensor<1x2x4x4xf32>) {
  %y = nn.pool "y"(%x) {kind = "average", axes = array<i64>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<1x2x4x4xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: bools have no sum
func.func @f(%p: tensor<2x4xi1>) {
  %y = nn.pool "y"(%p) {kind = "average", axes = array<i64: 2, 3>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>} : (tensor<2x4xi1>) -> tensor<2x4xi1>
  func.return
}

// -----

// CHECK: overhang must be 2 int32 numbers
func.func @f(%x: tensor<1x2x4x4xf32>) {
  %y = nn.pool "y"(%x) {kind = "average", axes = array<i64: 2, 3>, window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilation = array<i64: 1, 1>, padding = array<i64: 0, 0, 0, 0>, overhang = array<i64: -1, 0>} : (tensor<1x2x4x4xf32>) -> tensor<1x3x4x4xf32>
  func.return
}

// -----

// CHECK: axis -1 must be counted from the front
func.func @f(%m: tensor<2x4xf32>) {
  %y = nn.reduce "y"(%m) {kind = "max", axes = array<i64: -1>} : (tensor<2x4xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: name one twice
func.func @f(%m: tensor<2x4xf32>) {
  %y = nn.reduce "y"(%m) {kind = "max", axes = array<i64: 1, 1>} : (tensor<2x4xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: its result must be int8
func.func @f(%q: tensor<2x4xi8>) {
  %y = nn.reduce "y"(%q) {kind = "max", axes = array<i64: 1>} : (tensor<2x4xi8>) -> tensor<2xi32>
  func.return
}

// -----

// CHECK: any takes bools, not int8
func.func @f(%q: tensor<2x4xi8>) {
  %y = nn.reduce "y"(%q) {kind = "any", axes = array<i64: 1>} : (tensor<2x4xi8>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: a sum of bools needs an integer result
func.func @f(%p: tensor<2x4xi1>) {
  %y = nn.reduce "y"(%p) {kind = "sum", axes = array<i64: 1>} : (tensor<2x4xi1>) -> tensor<2xi1>
  func.return
}

// -----

// CHECK: kind must be sum or prod, not max
func.func @f(%q: tensor<2x4xi8>) {
  %y = nn.cumulate "y"(%q) {kind = "max", axis = 1} : (tensor<2x4xi8>) -> tensor<2x4xi8>
  func.return
}

// -----

// CHECK: epsilon must be finite and not negative
func.func @f(%m: tensor<2x4xf32>) {
  %y = nn.norm "y"(%m) {kind = "rms", axes = array<i64: 1>, epsilon = -1.0} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: a grid of shape [1, 6, 5, 3] does not fit images of shape [1, 3, 4, 4]
func.func @f(%x: tensor<1x3x4x4xf32>, %grid: tensor<1x6x5x3xf32>) {
  %y = nn.grid_sample "y"(%x, %grid) {method = "linear"} : (tensor<1x3x4x4xf32>, tensor<1x6x5x3xf32>) -> tensor<1x3x6x5xf32>
  func.return
}

// -----

// CHECK: kind must be max or average, not sum
func.func @f(%x: tensor<1x3x4x4xf32>, %boxes: tensor<7x4xf32>, %images: tensor<7xi64>) {
  %y = nn.roi_align "y"(%x, %boxes, %images) {kind = "sum", counts = array<i64: 2, 2>} : (tensor<1x3x4x4xf32>, tensor<7x4xf32>, tensor<7xi64>) -> tensor<7x3x2x2xf32>
  func.return
}

// -----

// CHECK: it needs the shapes [N, C, H, W], [R, 4] and [R]
func.func @f(%x: tensor<1x3x4x4xf32>, %boxes: tensor<7x4xf32>, %images: tensor<6xi64>) {
  %y = nn.roi_align "y"(%x, %boxes, %images) {kind = "max", counts = array<i64: 2, 2>} : (tensor<1x3x4x4xf32>, tensor<7x4xf32>, tensor<6xi64>) -> tensor<7x3x2x2xf32>
  func.return
}

// -----

// CHECK: it needs floats, not int32
func.func @f(%q: tensor<2x4xi32>) {
  %y = nn.log_softmax "y"(%q) {axes = array<i64: 1>} : (tensor<2x4xi32>) -> tensor<2x4xi32>
  func.return
}

// -----

// CHECK: it needs floats, not int8
func.func @f(%q: tensor<2x4xi8>) {
  %y = nn.softmax "y"(%q) {axes = array<i64: 1>} : (tensor<2x4xi8>) -> tensor<2x4xi8>
  func.return
}

// -----

// CHECK: axis 2 is out of range
func.func @f(%m: tensor<2x4xf32>) {
  %y = nn.softmax "y"(%m) {axes = array<i64: 2>} : (tensor<2x4xf32>) -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: cannot reshape [2, 4] to [7]
func.func @f(%m: tensor<2x4xf32>) {
  %y = nn.reshape "y"(%m) {shape = array<i64: 7>} : (tensor<2x4xf32>) -> tensor<7xf32>
  func.return
}

// -----

// CHECK: must name each of 2 axes once
func.func @f(%m: tensor<2x4xf32>) {
  %y = nn.transpose "y"(%m) {order = array<i64: 0, 0>} : (tensor<2x4xf32>) -> tensor<2x2xf32>
  func.return
}

// -----

// CHECK: cannot broadcast [2, 4] to [4]
func.func @f(%m: tensor<2x4xf32>) {
  %y = nn.broadcast "y"(%m) {shape = array<i64: 4>} : (tensor<2x4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: the value to fill with must be one float32
func.func @f(%m: tensor<2x4xf32>, %b: tensor<3xf32>) {
  %y = nn.pad "y"(%m, %b) {before = array<i64: 0, 0>, after = array<i64: 0, 0>} : (tensor<2x4xf32>, tensor<3xf32>) -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: before must be 2 int32 numbers of at least 0
func.func @f(%m: tensor<2x4xf32>, %z: tensor<f32>) {
  %y = nn.pad "y"(%m, %z) {before = array<i64: -1, 0>, after = array<i64: 0, 0>} : (tensor<2x4xf32>, tensor<f32>) -> tensor<1x4xf32>
  func.return
}

// -----

// CHECK: differ outside axis 0
func.func @f(%m: tensor<2x4xf32>, %n: tensor<4x3xf32>) {
  %y = nn.concat "y"(%m, %n) {axis = 0} : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: every tensor, like the first, must be float32
func.func @f(%m: tensor<2x4xf32>, %q: tensor<2x4xi8>) {
  %y = nn.concat "y"(%m, %q) {axis = 0} : (tensor<2x4xf32>, tensor<2x4xi8>) -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: each axis needs a start, a step and a count
func.func @f(%m: tensor<2x4xf32>) {
  %y = nn.slice "y"(%m) {axes = array<i64: 1>, starts = array<i64: 3>, steps = array<i64>, counts = array<i64: 2>} : (tensor<2x4xf32>) -> tensor<2x2xf32>
  func.return
}

// -----

// CHECK: has no 3 elements from 3, -2 apart
func.func @f(%m: tensor<2x4xf32>) {
  %y = nn.slice "y"(%m) {axes = array<i64: 1>, starts = array<i64: 3>, steps = array<i64: -2>, counts = array<i64: 3>} : (tensor<2x4xf32>) -> tensor<2x3xf32>
  func.return
}

// -----

// CHECK: the indices must be int32 or int64
func.func @f(%m: tensor<2x4xf32>, %b: tensor<3xf32>) {
  %y = nn.gather "y"(%m, %b) {axis = 0} : (tensor<2x4xf32>, tensor<3xf32>) -> tensor<3x4xf32>
  func.return
}

// -----

// CHECK: do not broadcast
func.func @f(%m: tensor<2x4xf32>, %b: tensor<3xf32>) {
  %y = nn.elementwise "y"(%u = %m, %v = %b) : tensor<2x4xf32> {
    te.yield %u : f32
  }
  func.return
}

// -----

// CHECK: the region may use only its own arguments
func.func @f(%m: tensor<2x4xf32>, %outer: f32) {
  %y = nn.elementwise "y"(%u = %m) : tensor<2x4xf32> {
    te.yield %outer : f32
  }
  func.return
}

// -----

// CHECK: te.read is not element-wise arithmetic
func.func @f(%m: tensor<2x4xf32>, %z: tensor<f32>) {
  %y = nn.elementwise "y"(%u = %m) : tensor<2x4xf32> {
    %v = te.read %z[] : tensor<f32>
    te.yield %v : f32
  }
  func.return
}

// -----

// CHECK: axis 0 of ['?', 4] must have a constant extent
func.func @f(%m: tensor<?x4xf32>) {
  %y = nn.top_k "y"(%m) {axis = 0, count = 2} : (tensor<?x4xf32>) -> tensor<2x4xi64>
  func.return
}

// -----

// CHECK: it cannot take 6 of 5 scores
func.func @f(%x: tensor<5xf32>) -> tensor<6xi64> {
  %y = nn.top_k "y"(%x) {axis = 0, count = 6} : (tensor<5xf32>) -> tensor<6xi64>
  func.return %y : tensor<6xi64>
}

// -----

// CHECK: the shapes [2, 5] and [3, 1] differ outside axis 1
func.func @f(%x: tensor<2x5xf32>, %i: tensor<3x1xi64>) -> tensor<3x1xf32> {
  %y = nn.take_along "y"(%x, %i) {axis = 1} : (tensor<2x5xf32>, tensor<3x1xi64>) -> tensor<3x1xf32>
  func.return %y : tensor<3x1xf32>
}

// -----

// CHECK: the thresholds must rise along their first axis
func.func @f(%x: tensor<5xi32>) -> tensor<5xi8> {
  %y = nn.threshold "y"(%x) {thresholds = dense<[1, 0]> : tensor<2xi32>} : (tensor<5xi32>) -> tensor<5xi8>
  func.return %y : tensor<5xi8>
}

// -----

// CHECK: the levels 0 to 2 do not fit bool
func.func @f(%x: tensor<5xi32>) -> tensor<5xi1> {
  %y = nn.threshold "y"(%x) {thresholds = dense<[0, 1]> : tensor<2xi32>} : (tensor<5xi32>) -> tensor<5xi1>
  func.return %y : tensor<5xi1>
}

// -----

// CHECK: it cannot resize [2] to [0]
func.func @f(%x: tensor<2xf32>) {
  %y = nn.resize "y"(%x) {axes = array<i64: 0>, counts = array<i64: 0>, method = "nearest"} : (tensor<2xf32>) -> tensor<3xf32>
  func.return
}

// -----

// CHECK: each axis needs a float32 scale
func.func @f(%x: tensor<2xf32>) {
  %y = nn.resize "y"(%x) {axes = array<i64: 0>, counts = array<i64: 3>, scales = dense<0.0> : tensor<1xf32>, method = "nearest"} : (tensor<2xf32>) -> tensor<3xf32>
  func.return
}

// -----

// CHECK: TFLite takes no scales
func.func @f(%x: tensor<2xf32>) {
  %y = nn.resize "y"(%x) {axes = array<i64: 0>, counts = array<i64: 3>, scales = dense<1.5> : tensor<1xf32>, method = "nearest", arithmetic = "tflite"} : (tensor<2xf32>) -> tensor<3xf32>
  func.return
}

// -----

// CHECK: in TFLite, coordinates must be
func.func @f(%x: tensor<2xf32>) {
  %y = nn.resize "y"(%x) {axes = array<i64: 0>, counts = array<i64: 3>, method = "nearest", coordinates = "pytorch_half_pixel", arithmetic = "tflite"} : (tensor<2xf32>) -> tensor<3xf32>
  func.return
}

// -----

// CHECK: in ONNX, coordinates must be
func.func @f(%x: tensor<2xf32>) {
  %y = nn.resize "y"(%x) {axes = array<i64: 0>, counts = array<i64: 3>, method = "nearest", coordinates = "aligned_half_pixel"} : (tensor<2xf32>) -> tensor<3xf32>
  func.return
}

// -----

// CHECK: to interpolate, data must be
func.func @f(%x: tensor<2xi16>) {
  %y = nn.resize "y"(%x) {axes = array<i64: 0>, counts = array<i64: 3>, method = "linear", arithmetic = "onnx_fixed_point"} : (tensor<2xi16>) -> tensor<3xi16>
  func.return
}

// -----

// CHECK: lines of 9 scores need boxes of shape [9, 4], not [8, 4]
func.func @f(%boxes: tensor<8x4xf32>, %scores: tensor<3x9xf32>) {
  %y = nn.suppress "y"(%boxes, %scores) {count = 5, least_score = 0.5, most_overlap = 0.25} : (tensor<8x4xf32>, tensor<3x9xf32>) -> tensor<3x5xi32>
  func.return
}
