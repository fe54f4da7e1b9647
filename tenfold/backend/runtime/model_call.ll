; Calls a model with no Python frame, which would take longer than the smallest models do. It
; follows the text of call.ll, and `backend/model_call.py` says what each callable does.

@model_name = private constant [6 x i8] c"model\00"
@tenfold_model_method = global { ptr, ptr, i32, ptr } { ptr @model_name, ptr @call_model, i32 130, ptr null }

declare i64 @PyTuple_Size(ptr)
declare ptr @PyTuple_New(i64)
declare i32 @PyTuple_SetItem(ptr, i64, ptr)
declare ptr @PyLong_FromLong(i64)
declare i64 @PyLong_AsSsize_t(ptr)

; %self is a `Steps` tuple.
define internal ptr @call_model(ptr %self, ptr %arguments, i64 %given, ptr %keywords) {
entry:
  %count_object = call ptr @PyTuple_GetItem(ptr %self, i64 0)
  %count = call i64 @PyLong_AsSsize_t(ptr %count_object)
  %right_count = icmp eq i64 %given, %count
  %positional = icmp eq ptr %keywords, null
  %plain = and i1 %right_count, %positional
  br i1 %plain, label %gather, label %unusual

unusual:
  %on_unusual = call ptr @PyTuple_GetItem(ptr %self, i64 7)
  %converted = call ptr @PyObject_Vectorcall(ptr %on_unusual, ptr %arguments, i64 %given, ptr %keywords)
  ret ptr %converted

; The words are a place for the status of a failure, the inputs, the outputs, the state and the arena.
gather:
  %makers = call ptr @PyTuple_GetItem(ptr %self, i64 1)
  %output_count = call i64 @PyTuple_Size(ptr %makers)
  %state = call ptr @PyTuple_GetItem(ptr %self, i64 2)
  %stateful = icmp ne ptr %state, @_Py_NoneStruct
  %state_count = zext i1 %stateful to i64
  %tensors = add i64 %count, %output_count
  %before_arena = add i64 %tensors, %state_count
  %word_count = add i64 %before_arena, 2
  %words = alloca ptr, i64 %word_count
  %inputs = getelementptr ptr, ptr %words, i64 1
  %outputs = getelementptr ptr, ptr %inputs, i64 %count
  %state_at = getelementptr ptr, ptr %inputs, i64 %tensors
  %input_bytes = shl i64 %count, 3
  call void @llvm.memcpy.p0.p0.i64(ptr %inputs, ptr %arguments, i64 %input_bytes, i1 false)
  store ptr %state, ptr %state_at
  %results = call ptr @new_outputs(ptr %makers, i64 %output_count, ptr %outputs)
  %no_memory = icmp eq ptr %results, null
  br i1 %no_memory, label %refused, label %run

refused:
  %refusal = call i32 @keep_exception()
  br label %failed

run:
  %outcome = call i32 @run_in_arena(ptr %self, ptr %inputs, i64 %before_arena)
  %succeeded = icmp eq i32 %outcome, 0
  br i1 %succeeded, label %done, label %failed

done:
  %single = icmp eq i64 %output_count, 1
  br i1 %single, label %unpack, label %several

unpack:
  %result = load ptr, ptr %outputs
  call void @Py_IncRef(ptr %result)
  call void @Py_DecRef(ptr %results)
  ret ptr %result

several:
  ret ptr %results

failed:
  %status = phi i32 [%refusal, %refused], [%outcome, %run]
  call void @Py_DecRef(ptr %results)
  %wide = sext i32 %status to i64
  %status_object = call ptr @PyLong_FromLong(i64 %wide)
  %unsaid = icmp eq ptr %status_object, null
  br i1 %unsaid, label %give_up, label %report

report:
  store ptr %status_object, ptr %words
  %on_failure = call ptr @PyTuple_GetItem(ptr %self, i64 8)
  %reported = add i64 %count, 1
  %retried = call ptr @PyObject_Vectorcall(ptr %on_failure, ptr %words, i64 %reported, ptr null)
  call void @Py_DecRef(ptr %status_object)
  ret ptr %retried

give_up:
  ret ptr null
}

; Gives a tuple of what the makers return, or null, and lists the same objects at %outputs.
define internal ptr @new_outputs(ptr %makers, i64 %count, ptr %outputs) {
entry:
  %results = call ptr @PyTuple_New(i64 %count)
  %no_tuple = icmp eq ptr %results, null
  br i1 %no_tuple, label %failed, label %next

next:
  %i = phi i64 [0, %entry], [%i.next, %keep]
  %finished = icmp eq i64 %i, %count
  br i1 %finished, label %done, label %make

make:
  %maker = call ptr @PyTuple_GetItem(ptr %makers, i64 %i)
  %output = call ptr @PyObject_Vectorcall(ptr %maker, ptr null, i64 0, ptr null)
  %no_output = icmp eq ptr %output, null
  br i1 %no_output, label %failed, label %keep

keep:
  call i32 @PyTuple_SetItem(ptr %results, i64 %i, ptr %output)
  %output_at = getelementptr ptr, ptr %outputs, i64 %i
  store ptr %output, ptr %output_at
  %i.next = add i64 %i, 1
  br label %next

done:
  ret ptr %results

failed:
  call void @Py_DecRef(ptr %results)
  ret ptr null
}

; Calls the kernel with %count arguments and an arena after them. Gives 0, or an exception's status.
define internal i32 @run_in_arena(ptr %self, ptr %arguments, i64 %count) {
entry:
  %take = call ptr @PyTuple_GetItem(ptr %self, i64 4)
  %spare = call ptr @PyObject_Vectorcall(ptr %take, ptr null, i64 0, ptr null)
  %no_spare = icmp eq ptr %spare, null
  br i1 %no_spare, label %allocate, label %run

allocate:
  call void @PyErr_Clear()
  %new_arena = call ptr @PyTuple_GetItem(ptr %self, i64 6)
  %fresh = call ptr @PyObject_Vectorcall(ptr %new_arena, ptr null, i64 0, ptr null)
  %no_memory = icmp eq ptr %fresh, null
  br i1 %no_memory, label %refused, label %run

refused:
  %refusal = call i32 @keep_exception()
  ret i32 %refusal

run:
  %arena = phi ptr [%spare, %entry], [%fresh, %allocate]
  %arena_at = getelementptr ptr, ptr %arguments, i64 %count
  store ptr %arena, ptr %arena_at
  %total = add i64 %count, 1
  %kernel = call ptr @PyTuple_GetItem(ptr %self, i64 3)
  %none = call ptr @PyObject_Vectorcall(ptr %kernel, ptr %arguments, i64 %total, ptr null)
  %raised = icmp eq ptr %none, null
  br i1 %raised, label %keep, label %give_back

keep:
  %kept = call i32 @keep_exception()
  br label %give_back

give_back:
  %status = phi i32 [0, %run], [%kept, %keep]
  call void @Py_DecRef(ptr %none)
  %give = call ptr @PyTuple_GetItem(ptr %self, i64 5)
  %given = call ptr @PyObject_Vectorcall(ptr %give, ptr %arena_at, i64 1, ptr null)
  call void @PyErr_Clear()                             ; With no memory to keep it, the arena is freed.
  call void @Py_DecRef(ptr %given)
  call void @Py_DecRef(ptr %arena)
  ret i32 %status
}
