; The thread pool, shared by every kernel. It runs one parallel loop at a time; a loop that finds
; it busy runs in its own thread. `backend/threads.py` supplies @relax, a CPU's hint for spinning.
;
; The caller cuts a job into a share for each thread, and publishes a share by storing its count of
; unclaimed iterations. Any thread claims a range by lowering such a count. It starts with its own
; share, so loops that follow each other find their data in the same core's cache, and then helps
; with the others. The job cannot end while a claimed range is still counted in @unfinished, so a
; thread reads the job only after a claim, and one that wakes late can do no harm. No thread ever
; waits for another to start.

%Job = type { ptr, ptr }                               ; task, closure
%Share = type { i64, i64, [14 x i64] }                 ; unclaimed iterations, and their end
%Opaque = type [16 x i64]                              ; room for any pthread object

; Words that different threads write lie on different cache lines.
@job = internal global %Job zeroinitializer, align 128
@share_count = internal global i64 1
@smallest_claim = internal global i64 1
@status = internal global i32 0
@threads = internal global i64 1, align 128            ; wanted, the caller included
@workers = internal global i64 0                       ; alive; changed under @mutex
@sleepers = internal global i64 0, align 128
@caller_sleeps = internal global i32 0
@busy = internal global i32 0, align 128
@shares = internal global [1024 x %Share] zeroinitializer, align 128
@unfinished = internal global i64 0, align 128
@mutex = internal global %Opaque zeroinitializer, align 128
@work_arrived = internal global %Opaque zeroinitializer, align 128
@work_finished = internal global %Opaque zeroinitializer, align 128

declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)
declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_detach(ptr)
declare i32 @sched_yield()

; Called once at the start, and again in the child of a fork, which has no workers.
define void @tenfold_pool_reset() {
  call i32 @pthread_mutex_init(ptr @mutex, ptr null)
  call i32 @pthread_cond_init(ptr @work_arrived, ptr null)
  call i32 @pthread_cond_init(ptr @work_finished, ptr null)
  store i64 0, ptr @workers
  store i64 0, ptr @sleepers
  store i32 0, ptr @caller_sleeps
  call void @llvm.memset.p0.i64(ptr @shares, i8 0, i64 131072, i1 false)
  store i64 0, ptr @unfinished
  store i32 0, ptr @busy
  ret void
}

; Missing workers start with the next loop. Surplus ones are woken, and leave.
define void @tenfold_pool_resize(i64 %threads) {
  store atomic i64 %threads, ptr @threads seq_cst, align 8
  call void @wake(ptr @work_arrived)
  ret void
}

define i32 @tenfold_parallel_for(ptr %task, ptr %closure, i64 %count) {
entry:
  %empty = icmp slt i64 %count, 1
  br i1 %empty, label %nothing, label %consider

nothing:
  ret i32 0

consider:
  %threads = load atomic i64, ptr @threads monotonic, align 8
  %useful = call i64 @llvm.smin.i64(i64 %threads, i64 %count)
  %alone = icmp eq i64 %useful, 1
  br i1 %alone, label %inline, label %acquire

acquire:
  %attempt = cmpxchg ptr @busy, i32 0, i32 1 acquire monotonic
  %acquired = extractvalue { i32, i1 } %attempt, 1
  br i1 %acquired, label %staff, label %inline

inline:
  %inline_status = call i32 %task(ptr %closure, i64 0, i64 %count)
  ret i32 %inline_status

staff:
  %workers = load atomic i64, ptr @workers monotonic, align 8
  %present = add i64 %workers, 1
  %allowed = load atomic i64, ptr @threads monotonic, align 8
  %needed = call i64 @llvm.smin.i64(i64 %allowed, i64 %count)
  %short = icmp slt i64 %present, %needed
  br i1 %short, label %hire, label %publish

hire:
  %hired = call i1 @start_worker()
  br i1 %hired, label %staff, label %publish

publish:
  %j0 = insertvalue %Job poison, ptr %task, 0
  %j1 = insertvalue %Job %j0, ptr %closure, 1
  store %Job %j1, ptr @job
  %parts = call i64 @llvm.smin.i64(i64 %present, i64 %needed)
  %each = udiv i64 %count, %parts
  %longer = urem i64 %count, %parts
  %least = lshr i64 %each, 4
  %smallest = call i64 @llvm.smax.i64(i64 %least, i64 1)
  store atomic i64 %parts, ptr @share_count monotonic, align 8
  store atomic i64 %smallest, ptr @smallest_claim monotonic, align 8
  store atomic i32 0, ptr @status monotonic, align 4
  store atomic i64 %count, ptr @unfinished monotonic, align 8
  br label %deal

; From the last share to the first, which is the caller's.
deal:
  %after = phi i64 [%parts, %publish], [%number, %deal]
  %end = phi i64 [%count, %publish], [%begin, %deal]
  %number = sub i64 %after, 1
  %is_longer = icmp ult i64 %number, %longer
  %extra = zext i1 %is_longer to i64
  %size = add i64 %each, %extra
  %begin = sub i64 %end, %size
  %share = getelementptr %Share, ptr @shares, i64 %number
  %end_at = getelementptr %Share, ptr %share, i64 0, i32 1
  store i64 %end, ptr %end_at
  store atomic i64 %size, ptr %share release, align 8
  %dealt = icmp eq i64 %number, 0
  br i1 %dealt, label %announce, label %deal

announce:
  fence seq_cst
  %sleepers = load atomic i64, ptr @sleepers seq_cst, align 8
  %some_sleep = icmp ne i64 %sleepers, 0
  br i1 %some_sleep, label %rouse, label %take_part

rouse:
  call void @wake(ptr @work_arrived)
  br label %take_part

take_part:
  call void @work(i64 0)
  call void @join()
  %status = load atomic i32, ptr @status monotonic, align 4
  store atomic i32 0, ptr @busy release, align 4
  ret i32 %status
}

; Claims and runs ranges until none is left, from share %own on. They shrink as a share nears its
; end, which balances the threads with few claims.
define internal void @work(i64 %own) {
entry:
  br label %turn

turn:
  %visited = phi i64 [0, %entry], [%visited.next, %move_on]
  %done.before = phi i64 [0, %entry], [%done, %move_on]
  %parts = load atomic i64, ptr @share_count monotonic, align 8
  %position = add i64 %own, %visited
  %number = urem i64 %position, %parts
  %share = getelementptr %Share, ptr @shares, i64 %number
  br label %look

look:
  %done = phi i64 [%done.before, %turn], [%done, %claim], [%done.next, %claimed], [%done.next, %run], [%done.next, %fail]
  %left = load atomic i64, ptr %share monotonic, align 8
  %none = icmp eq i64 %left, 0
  br i1 %none, label %move_on, label %claim

move_on:
  %visited.next = add i64 %visited, 1
  %more = icmp ult i64 %visited.next, %parts
  br i1 %more, label %turn, label %leave

claim:
  %half = lshr i64 %left, 1
  %smallest = load atomic i64, ptr @smallest_claim monotonic, align 8
  %wanted = call i64 @llvm.smax.i64(i64 %half, i64 %smallest)
  %size = call i64 @llvm.smin.i64(i64 %wanted, i64 %left)
  %rest = sub i64 %left, %size
  %attempt = cmpxchg ptr %share, i64 %left, i64 %rest acquire monotonic
  %won = extractvalue { i64, i1 } %attempt, 1
  br i1 %won, label %claimed, label %look

claimed:
  %done.next = add i64 %done, %size
  %earlier = load atomic i32, ptr @status monotonic, align 4
  %healthy = icmp eq i32 %earlier, 0
  br i1 %healthy, label %run, label %look

run:
  %job = load %Job, ptr @job
  %task = extractvalue %Job %job, 0
  %closure = extractvalue %Job %job, 1
  %end_at = getelementptr %Share, ptr %share, i64 0, i32 1
  %share_end = load i64, ptr %end_at
  %begin = sub i64 %share_end, %left
  %end = add i64 %begin, %size
  %status = call i32 %task(ptr %closure, i64 %begin, i64 %end)
  %succeeded = icmp eq i32 %status, 0
  br i1 %succeeded, label %look, label %fail

fail:
  cmpxchg ptr @status, i32 0, i32 %status monotonic monotonic
  br label %look

leave:
  %idle = icmp eq i64 %done, 0
  br i1 %idle, label %return, label %report

report:
  %before = atomicrmw sub ptr @unfinished, i64 %done seq_cst
  %last = icmp eq i64 %before, %done
  %sleeps = load atomic i32, ptr @caller_sleeps seq_cst, align 4
  %asleep = icmp ne i32 %sleeps, 0
  %must_wake = and i1 %last, %asleep
  br i1 %must_wake, label %wake_caller, label %return

wake_caller:
  call void @wake(ptr @work_finished)
  br label %return

return:
  ret void
}

; Waits for the ranges that workers have claimed.
define internal void @join() {
entry:
  %soon = call i1 @spin_until(ptr @unfinished, i1 true)
  br i1 %soon, label %return, label %park

park:
  call i32 @pthread_mutex_lock(ptr @mutex)
  store atomic i32 1, ptr @caller_sleeps seq_cst, align 4
  br label %look

look:
  %unfinished = load atomic i64, ptr @unfinished seq_cst, align 8
  %finished = icmp eq i64 %unfinished, 0
  br i1 %finished, label %resume, label %sleep

sleep:
  call i32 @pthread_cond_wait(ptr @work_finished, ptr @mutex)
  br label %look

resume:
  store atomic i32 0, ptr @caller_sleeps monotonic, align 4
  call i32 @pthread_mutex_unlock(ptr @mutex)
  br label %return

return:
  ret void
}

; The workers have the numbers from 1 to @workers, so the highest retires first.
define internal ptr @worker(ptr %argument) {
entry:
  %own = ptrtoint ptr %argument to i64
  %share = getelementptr %Share, ptr @shares, i64 %own
  br label %spin

spin:
  %found = call i1 @spin_until(ptr %share, i1 false)
  %surplus = call i1 @must_retire(i64 %own)
  %needed = xor i1 %surplus, true
  %go = and i1 %found, %needed
  br i1 %go, label %help, label %pause

help:
  call void @work(i64 %own)
  br label %spin

pause:
  call i32 @pthread_mutex_lock(ptr @mutex)
  %still_surplus = call i1 @must_retire(i64 %own)
  br i1 %still_surplus, label %retire, label %park

park:
  atomicrmw add ptr @sleepers, i64 1 seq_cst
  %left = load atomic i64, ptr %share seq_cst, align 8
  %none = icmp eq i64 %left, 0
  br i1 %none, label %sleep, label %resume

; A short loop is over before a worker wakes. It spins again all the same, to catch the next one.
sleep:
  call i32 @pthread_cond_wait(ptr @work_arrived, ptr @mutex)
  br label %resume

resume:
  atomicrmw sub ptr @sleepers, i64 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr @mutex)
  br label %spin

retire:
  atomicrmw sub ptr @workers, i64 1 monotonic
  call i32 @pthread_mutex_unlock(ptr @mutex)
  call i32 @pthread_cond_broadcast(ptr @work_arrived)
  ret ptr null
}

define internal i1 @must_retire(i64 %own) {
  %workers = load atomic i64, ptr @workers monotonic, align 8
  %threads = load atomic i64, ptr @threads monotonic, align 8
  %surplus = icmp sge i64 %own, %threads
  %highest = icmp eq i64 %own, %workers
  %retires = and i1 %surplus, %highest
  ret i1 %retires
}

; Waits some tens of microseconds for a word to become zero, or other than zero. It offers the
; CPU now and then, in case the awaited thread needs this very one.
define internal i1 @spin_until(ptr %word, i1 %zero) {
entry:
  br label %look

look:
  %turn = phi i32 [0, %entry], [%turn.next, %wait], [%turn.next, %offer]
  %value = load atomic i64, ptr %word acquire, align 8
  %is_zero = icmp eq i64 %value, 0
  %reached = icmp eq i1 %is_zero, %zero
  %tired = icmp eq i32 %turn, 4096
  %stop = or i1 %reached, %tired
  br i1 %stop, label %return, label %wait

wait:
  call void @relax()
  %turn.next = add i32 %turn, 1
  %phase = and i32 %turn.next, 255
  %due = icmp eq i32 %phase, 0
  br i1 %due, label %offer, label %look

offer:
  call i32 @sched_yield()
  br label %look

return:
  ret i1 %reached
}

; Taking the mutex first means that a thread about to sleep is either asleep or will look again.
define internal void @wake(ptr %condition) {
  call i32 @pthread_mutex_lock(ptr @mutex)
  call i32 @pthread_mutex_unlock(ptr @mutex)
  call i32 @pthread_cond_broadcast(ptr %condition)
  ret void
}

; If the system refuses a thread, the pool settles for those that it has.
define internal i1 @start_worker() {
entry:
  %attributes = alloca %Opaque, align 16
  %thread_at = alloca ptr
  call i32 @pthread_attr_init(ptr %attributes)
  call i32 @pthread_attr_setstacksize(ptr %attributes, i64 8388608)
  call i32 @pthread_mutex_lock(ptr @mutex)
  %workers = load atomic i64, ptr @workers monotonic, align 8
  %threads = add i64 %workers, 1
  %number = inttoptr i64 %threads to ptr
  %error = call i32 @pthread_create(ptr %thread_at, ptr %attributes, ptr @worker, ptr %number)
  %started = icmp eq i32 %error, 0
  br i1 %started, label %count, label %settle

count:
  atomicrmw add ptr @workers, i64 1 monotonic
  %thread = load ptr, ptr %thread_at
  call i32 @pthread_detach(ptr %thread)
  br label %return

settle:
  store atomic i64 %threads, ptr @threads monotonic, align 8
  br label %return

return:
  call i32 @pthread_mutex_unlock(ptr @mutex)
  call i32 @pthread_attr_destroy(ptr %attributes)
  ret i1 %started
}
