package rig

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

// Result is how a command ended.
type Result struct {
	Command string
	// Code is the exit code, or -1 if the command could not start or ran out of time.
	Code   int
	Stdout string
	// Output is standard output and standard error together.
	Output string
}

func (r Result) String() string {
	return fmt.Sprintf("`%s` exited with %d:\n%s", r.Command, r.Code, r.Output)
}

// Expect ends the test unless the command exited with code and printed every one of the texts. Line breaks and
// indentation do not count, as Terraform wraps its messages.
func (r Result) Expect(t T, code int, texts ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("want exit code %d, but %v", code, r)
	}
	for _, text := range texts {
		if !r.Says(text) {
			t.Fatalf("want %q in the output, but %v", text, r)
		}
	}
	return r
}

// Says reports whether the output has a text, however it is wrapped.
func (r Result) Says(text string) bool {
	flat := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	return strings.Contains(flat(r.Output), flat(text))
}

func run(dir string, env []string, program string, args ...string) Result {
	return runBeside(func(*os.Process) {}, dir, env, program, args...)
}

// runBeside calls a function while the program runs, and then waits for it.
func runBeside(meanwhile func(*os.Process), dir string, env []string, program string, args ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	var stdout bytes.Buffer
	var both lockedBuffer
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, environment(env), 5*time.Second
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&stdout, &both), &both
	err := cmd.Start()
	if err == nil {
		meanwhile(cmd.Process)
		err = cmd.Wait()
	}
	code := cmd.ProcessState.ExitCode()
	if code < 0 {
		_, _ = fmt.Fprintln(&both, err)
	}
	return Result{filepath.Base(program) + " " + strings.Join(args, " "), code, stdout.String(), both.buffer.String()}
}

// environment keeps the user's own runtime and Terraform settings out of a test.
func environment(extra []string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "ROWSYNC_") || strings.HasPrefix(variable, "TF_")
	}), extra...)
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}
