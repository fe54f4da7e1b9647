; Linked into every shared library, so that it has no undefined symbol of tenfold's.
;
; Kernels reach the runtime through two pointers, which the loader sets: a process has one thread
; pool, however many libraries it loads. Until then, a parallel loop runs in the calling thread and
; a call to Python fails.

@tenfold_parallel_for_hook = global ptr @run_serially
@tenfold_call_packed_hook = global ptr @no_python

define hidden i32 @tenfold_parallel_for(ptr %task, ptr %closure, $INDEX %count) nounwind {
  %hook = load ptr, ptr @tenfold_parallel_for_hook
  %status = tail call i32 %hook(ptr %task, ptr %closure, $INDEX %count)
  ret i32 %status
}

define hidden i32 @tenfold_call_packed(ptr %description, ptr %slots) nounwind {
  %hook = load ptr, ptr @tenfold_call_packed_hook
  %status = tail call i32 %hook(ptr %description, ptr %slots)
  ret i32 %status
}

define internal i32 @run_serially(ptr %task, ptr %closure, $INDEX %count) nounwind {
  %any = icmp sgt $INDEX %count, 0
  br i1 %any, label %run, label %done
run:
  %status = tail call i32 %task(ptr %closure, $INDEX 0, $INDEX %count)
  ret i32 %status
done:
  ret i32 0
}

define internal i32 @no_python(ptr %description, ptr %slots) nounwind {
  ret i32 -1
}
