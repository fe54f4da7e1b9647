// RUN: xdsl-opt %s -p 'model-form-layers,model-apply-tuning{log="%S/tuning.jsonl"}' | filecheck %s
// RUN: xdsl-opt %s -p 'model-form-layers,model-apply-tuning{log="%S/tuning.jsonl" threads=3}' 2>&1 | filecheck %s --check-prefix=OTHER
// RUN: xdsl-opt %s -p 'model-form-layers,model-apply-tuning{choices="0/2.rows=2"}' | filecheck %s

// The log asks for tiles of 2 rows. The softmax has no record, and stays as it is.
// CHECK:      nn.layer "product"
// CHECK:        te.compute "product"
// CHECK:        %i0_outer, %i0_inner = sched.split {{.*}} factor = 2
// CHECK:      nn.layer "y"
// CHECK-NEXT:   nn.softmax

// OTHER:      has no layer of this model for '{{.*}}' with 3 threads
// OTHER-NOT:  sched.
builtin.module attributes {tenfold.target = "llvm -mtriple=x86_64-unknown-linux-gnu -mcpu=x86-64-v3 -num-cores=1"} {
  func.func @main(%a: tensor<24x16xf32>, %b: tensor<16x16xf32>) -> tensor<24x16xf32> {
    %product = nn.matmul "product"(%a, %b) {tenfold.layer = "product"} : (tensor<24x16xf32>, tensor<16x16xf32>) -> tensor<24x16xf32>
    %y = nn.softmax "y"(%product) {axes = array<i64: 1>, tenfold.layer = "y"} : (tensor<24x16xf32>) -> tensor<24x16xf32>
    func.return %y : tensor<24x16xf32>
  }
}
