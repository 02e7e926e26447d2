package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// hold reports the resident memory of each of many subagents that are blocked in a tool,
// queued behind one that is, or suspended.
func hold(build func(*Spec) Run, how string) {
	s := spec("park", 0, 0)
	s.Child, s.Hold = spec("child", 10, 200), how
	var held sync.WaitGroup
	held.Add(map[string]int{"blocked": Parked, "queued": 1, "suspended": 1}[how])
	s.Child.Tool = func(Args) string { held.Done(); select {} }
	runs := 1
	if Serial { // start the children by hand instead
		s, runs = s.Child, Parked
	}
	run := build(s)
	before := resident()
	for range runs {
		go func() {
			Must(run(context.Background(), Prompt))
			held.Done() // a suspended run returns; the system keeps what it needs to resume
		}()
	}
	held.Wait()
	Client.CloseIdleConnections()
	time.Sleep(100 * time.Millisecond)
	Check(json.NewEncoder(os.Stdout).Encode(map[string]float64{"value": (resident() - before) / Parked}))
	runtime.KeepAlive(run)
}

// resident returns the process's resident size in KB, after giving back what it can.
func resident() float64 {
	runtime.GC()
	debug.FreeOSMemory()
	var size, pages int
	Must(fmt.Sscan(string(Must(os.ReadFile("/proc/self/statm"))), &size, &pages))
	return float64(pages*os.Getpagesize()) / 1024
}
