//go:build unix

package main

import "golang.org/x/sys/unix"

// nanoseconds reads this thread's CPU time, which leaves out the garbage collector's threads.
func nanoseconds() int64 {
	var now unix.Timespec
	accept(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) == nil)
	return now.Nano()
}
