// Writes Go's own heap, allocation, block and mutex profiles.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte

//go:noinline
func allocate(size int) []byte { return make([]byte, size) }

func save(profile, path string) {
	runtime.GC()
	file, err := os.Create(path)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	if err := pprof.Lookup(profile).WriteTo(file, 0); err != nil {
		panic(err)
	}
}

// Waits for a lock until the wait shows in the mutex profile.
func contend() {
	for pprof.Lookup("mutex").Count() == 0 {
		var lock sync.Mutex
		lock.Lock()
		go func() {
			time.Sleep(5 * time.Millisecond)
			lock.Unlock()
		}()
		lock.Lock()
	}
}

func main() {
	runtime.MemProfileRate = 4096
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	kept = append(kept, allocate(8<<20))
	save("heap", "before.pb.gz")
	kept = nil
	kept = append(kept, allocate(2<<20))
	contend()
	for _, profile := range []string{"heap", "allocs", "block", "mutex"} {
		save(profile, profile+".pb.gz")
	}
}
