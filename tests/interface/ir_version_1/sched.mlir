// tenfold IR, version 1
builtin.module {
  func.func @primitives(%A: tensor<8xui8>, %C: tensor<?xf32>, %n: index, %dot: !te.intrinsic) {
    %i = sched.axis %C index = 0
    %k = sched.reduce_axis %C index = 1
    %io, %ii = sched.split %C(%i) factor = 8
    %ko, %ki = sched.split %C(%k, %n) nparts = 2 disable_predication
    %xo, %yo, %xi, %yi = sched.tile %C(%ii, %ki) x_factor = 4 y_factor = 16
    %f = sched.fuse %C(%xo, %yo)
    %single = sched.fuse %C
    sched.reorder %C(%ko, %io)
    sched.unroll %C(%yi)
    sched.vectorize %C(%xi)
    sched.parallel %C(%io)
    sched.bind %C(%f) thread = "vthread"
    sched.pragma %C(%f) key = "auto_unroll_max_step" value = -16
    sched.pragma %C(%f) key = "caf\C3\A9" value = "text"
    sched.pragma %C(%f) key = "debug_skip_region" {note}
    sched.tensorize %C(%xi, %dot)
    sched.prefetch %C(%io, %A) offset = 2
    sched.compute_at %A(%C, %io)
    sched.compute_inline %A
    sched.compute_root %A
    sched.set_scope %A scope = "local"
    sched.storage_align %C(%i) factor = 16 offset = 1
    sched.rolling_buffer %A
    %copy = sched.cache_read %A(%C, %A) scope = "shared" : tensor<8xui8>
    %first, %second = sched.cache_write %C scope = "local" : tensor<?xf32>, tensor<?xi32>
    %partial = sched.rfactor %C(%ki) factor_axis = -1 : tensor<?x2xf32>
    sched.set_store_predicate %C(%i) {
    ^bb0(%index: index):
      %keep = arith.cmpi slt, %index, %n : index
      te.yield %keep : i1
    }
    %row, %lane = sched.transform_layout %A {
    ^bb0(%x: index):
      te.yield %n, %x : index, index
    }
    func.return
  }
}
