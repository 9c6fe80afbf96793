package main

import "time"

var origin = time.Now()

// nanoseconds reads the wall clock, as Windows counts CPU time too coarsely.
func nanoseconds() int64 { return time.Since(origin).Nanoseconds() }
