package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// cpu is user and system time. The mover is the runtime, or a peer's own programs. It is known only on Linux.
type cpu struct{ Mover, Source, Target time.Duration }

func (c cpu) since(before cpu) cpu {
	return cpu{c.Mover - before.Mover, c.Source - before.Source, c.Target - before.Target}
}

// cpu returns readings of which only differences have a meaning.
func (e entrant) cpu() cpu {
	var ended syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &ended)
	used := cpu{time.Duration(ended.Utime.Nano() + ended.Stime.Nano()), familyCPU(e.source.Server.PID()), familyCPU(e.target.Server.PID())}
	if e.runtime != nil {
		used.Mover += familyCPU(e.runtime.Process.PID())
	}
	return used
}

// familyCPU is what a process and its children have used, whether they still run or not.
func familyCPU(pid int) time.Duration {
	folder := fmt.Sprint("/proc/", pid)
	for {
		before := readStat(folder)
		total := before.own + before.ended
		all, _ := filepath.Glob("/proc/[0-9]*")
		for _, other := range all {
			if child := readStat(other); child.parent == pid {
				total += child.own + child.ended
			}
		}
		// A child that ended meanwhile may have been missed.
		if readStat(folder).ended == before.ended {
			return total
		}
	}
}

type stat struct {
	parent int
	// ended is the time of the children that the process has waited for.
	own, ended time.Duration
}

func readStat(folder string) stat {
	text, _ := os.ReadFile(folder + "/stat")
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	if len(fields) < 15 {
		return stat{}
	}
	// Fields are numbered as in proc(5).
	field := func(n int) int { value, _ := strconv.Atoi(fields[n-3]); return value }
	const tick = 10 * time.Millisecond
	return stat{field(4), time.Duration(field(14)+field(15)) * tick, time.Duration(field(16)+field(17)) * tick}
}

// peakMiB does not use the figure from wait(2), which includes this process's memory at the fork.
func peakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}
