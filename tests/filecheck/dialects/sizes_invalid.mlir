// RUN: xdsl-opt %s --split-input-file --parsing-diagnostics --verify-diagnostics | filecheck %s

// CHECK: the size 'm' must be made of integers, the axes ['n']
func.func private @unknown(tensor<?xf32, #te.sizes<["m"], n = 1 to 9>>)

// -----

// CHECK: axis 'n' needs two or more sizes, rising from 1 or more
func.func private @empty(tensor<?xf32, #te.sizes<["n"], n = 0 to 9>>)

// -----

// CHECK: must state one expression in open axes for each '?'
!t = tensor<?x?xf32, #te.sizes<["n"], n = 1 to 9>>
func.func @main(%x: !t) -> !t {
  %y = nn.transpose "y"(%x) {order = array<i64: 0, 1>} : (!t) -> !t
  func.return %y : !t
}

// -----

// CHECK: the result must be a tensor<?xf32, #te.sizes<["n * 2"], n = 1 to 9>>
!t = tensor<?xf32, #te.sizes<["n"], n = 1 to 9>>
func.func @main(%x: !t) -> !t {
  %y = nn.concat "y"(%x, %x) {axis = 0} : (!t, !t) -> !t
  func.return %y : !t
}
