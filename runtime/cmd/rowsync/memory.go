package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// heapBudget leaves room for the program and the store within a peak of 256 MiB.
const heapBudget = 160 << 20

// tuneCollector lets garbage pile up within the budget, since collecting it seldom makes rows move faster. A node
// whose tasks need more gets a higher limit, as the collector would otherwise run all the time. GOGC or GOMEMLIMIT
// turns this off.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(400)
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/gc/scan/total:bytes"}}
	for tick := time.Tick(250 * time.Millisecond); ; {
		metrics.Read(samples)
		needed := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
		// Very large values hold no pointers, so collecting among them is cheap and needs no room in proportion.
		room := min(needed*3/4, max(heapBudget/2, 2*int64(samples[2].Value.Uint64())))
		debug.SetMemoryLimit(max(heapBudget, needed+room))
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
