
; Parallel loops for an exported object. Each loop starts its threads and joins them, so the
; object keeps no state. A part whose thread cannot be started runs in the caller.

; The task, its closure, the first iteration, the end, the pthread_t, the status, and whether the
; part has a thread.
%Part = type { ptr, ptr, $INDEX, $INDEX, $INDEX, i32, i1 }

declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join($INDEX, ptr)

define internal ptr @fork_join.run(ptr %part) #0 {
  %task = load ptr, ptr %part
  %closure_field = getelementptr %Part, ptr %part, i32 0, i32 1
  %closure = load ptr, ptr %closure_field
  %begin_field = getelementptr %Part, ptr %part, i32 0, i32 2
  %begin = load $INDEX, ptr %begin_field
  %end_field = getelementptr %Part, ptr %part, i32 0, i32 3
  %end = load $INDEX, ptr %end_field
  %status = call i32 %task(ptr %closure, $INDEX %begin, $INDEX %end)
  %status_field = getelementptr %Part, ptr %part, i32 0, i32 5
  store i32 %status, ptr %status_field
  ret ptr null
}

define internal i32 @tenfold_parallel_for(ptr %task, ptr %closure, $INDEX %count) noinline #0 {
entry:
  %parts = alloca [$THREADS x %Part]
  %any = icmp sgt $INDEX %count, 0
  br i1 %any, label %divide, label %done
divide:
  %few = icmp ult $INDEX %count, $THREADS
  %used = select i1 %few, $INDEX %count, $INDEX $THREADS
  br label %fork
fork:
  %left = phi $INDEX [%used, %divide], [%number, %forked]
  %end = phi $INDEX [%count, %divide], [%begin, %forked]
  %number = sub $INDEX %left, 1
  %share = udiv $INDEX %end, %left
  %begin = sub $INDEX %end, %share
  %part = getelementptr %Part, ptr %parts, $INDEX %number
  %with_task = insertvalue %Part zeroinitializer, ptr %task, 0
  %with_closure = insertvalue %Part %with_task, ptr %closure, 1
  %with_begin = insertvalue %Part %with_closure, $INDEX %begin, 2
  %filled = insertvalue %Part %with_begin, $INDEX %end, 3
  store %Part %filled, ptr %part
  %is_last = icmp eq $INDEX %number, 0
  br i1 %is_last, label %here, label %start
start:
  %thread_field = getelementptr %Part, ptr %part, i32 0, i32 4
  %error = call i32 @pthread_create(ptr %thread_field, ptr null, ptr @fork_join.run, ptr %part)
  %started = icmp eq i32 %error, 0
  %started_field = getelementptr %Part, ptr %part, i32 0, i32 6
  store i1 %started, ptr %started_field
  br i1 %started, label %forked, label %here
here:
  call ptr @fork_join.run(ptr %part)
  br label %forked
forked:
  br i1 %is_last, label %join, label %fork
join:
  %position = phi $INDEX [0, %forked], [%next, %joined]
  %so_far = phi i32 [0, %forked], [%first, %joined]
  %running_field = getelementptr %Part, ptr %parts, $INDEX %position, i32 6
  %running = load i1, ptr %running_field
  br i1 %running, label %wait, label %joined
wait:
  %id_field = getelementptr %Part, ptr %parts, $INDEX %position, i32 4
  %id = load $INDEX, ptr %id_field
  call i32 @pthread_join($INDEX %id, ptr null)
  br label %joined
joined:
  %status_field = getelementptr %Part, ptr %parts, $INDEX %position, i32 5
  %status = load i32, ptr %status_field
  %failed = icmp ne i32 %so_far, 0
  %first = select i1 %failed, i32 %so_far, i32 %status
  %next = add $INDEX %position, 1
  %more = icmp ult $INDEX %next, %used
  br i1 %more, label %join, label %done
done:
  %result = phi i32 [0, %entry], [%first, %joined]
  ret i32 %result
}
