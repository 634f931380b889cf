package server

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/client"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/task"
)

func TestStopIsDriftUnlessHeld(t *testing.T) {
	n := start(t)
	definition := n.define("t", "a", "b")
	n.apply(definition)
	definition.Description = "needs no restart"
	n.apply(definition)
	n.expect("streaming [] [] 1")

	must(t, n.Stop(n.ctx, "t", api.StopRequest{}))
	n.expect("stopped [task_stopped] [] 1")
	refused(t, n.Wait(n.ctx, "t", api.WaitCaughtUp), api.CodeStopped)
	n.apply(definition)
	n.expect("streaming [] [] 2")

	must(t, n.Stop(n.ctx, "t", api.StopRequest{Hold: true, Reason: "incident"}))
	definition.ManageSource = true
	n.apply(definition)
	_, err := n.Tasks.Delete(n.ctx, "t", client.Write{})
	refused(t, err, api.CodeHeld)
	n.expect("stopped [] [task_held] 2")
	must(t, errors.Join(n.Resume(n.ctx, "t", api.ResumeRequest{}), n.Wait(n.ctx, "t", api.WaitCaughtUp)))
	n.expect("streaming [] [] 3")

	n.with(func(s *scene) { s.plan = api.Findings{{Code: api.CodeUnreachable}} })
	definition.DesiredState = api.Stopped
	n.apply(definition)
	n.expect("stopped [] [] 3")
	must(t, errors.Join(n.Resume(n.ctx, "t", api.ResumeRequest{}), n.Wait(n.ctx, "t", api.WaitCaughtUp)))
	n.expect("streaming [wrong_state] [] 4")
}

func TestWritingRepairs(t *testing.T) {
	n := start(t)
	definition := n.define("t", "a", "b")
	n.with(func(s *scene) { s.failure = api.Finding{Code: api.CodeValue, Message: "key email=planted@example.com"} })
	must(t, put(n, n.Tasks, "t", definition))
	refused(t, n.Wait(n.ctx, "t", api.WaitCaughtUp), api.CodeFailed)
	n.expect("failed [task_failed value_does_not_fit] [] 1")
	for role, sees := range map[api.Role]bool{api.RoleReader: false, api.RoleOperator: true} {
		c := n.as(role)
		one, err1 := c.Check(n.ctx, "t")
		all, err2 := c.Statuses(n.ctx)
		must(t, errors.Join(err1, err2))
		for _, text := range []string{fmt.Sprint(one), fmt.Sprint(all), c.Wait(n.ctx, "t", api.WaitStarted).Error()} {
			if strings.Contains(text, "planted") != sees {
				t.Errorf("a %s is shown %s", role, text)
			}
		}
	}

	n.with(func(s *scene) { s.failure = nil })
	n.apply(definition)
	n.with(func(s *scene) { s.drift = api.Findings{{Code: api.CodeUnreachable}} })
	n.apply(definition)
	n.expect("streaming [] [unreachable] 2")
	n.with(func(s *scene) { s.drift = api.Findings{{Code: api.CodeTargetShape}} })
	n.apply(definition)
	n.expect("streaming [target_mismatch] [] 3")
	n.with(func(s *scene) { s.plan = s.drift })
	refused(t, put(n, n.Tasks, "t", definition), api.CodeTargetShape)
}

func TestOrdersTakeEffectOnce(t *testing.T) {
	n := start(t)
	n.apply(n.define("t", "a", "b"))
	for range 2 {
		n.request(http.MethodPost, "/v1/tasks/t/reload", `{"table":"x"}`, api.RequestHeader, "repeated")
		must(t, n.Wait(n.ctx, "t", api.WaitCaughtUp))
	}
	refused(t, n.Resume(n.ctx, "t", api.ResumeRequest{From: &api.StartFrom{Time: "noon"}}), api.CodeInvalid)
	must(t, n.Resume(n.ctx, "t", api.ResumeRequest{From: &api.StartFrom{Position: "0/16B3748"}}))
	must(t, n.Wait(n.ctx, "t", api.WaitCaughtUp))
	n.with(func(s *scene) { s.plan = api.Findings{{Code: api.CodeUnknownTable}} })
	refused(t, n.Reload(n.ctx, "t", api.ReloadRequest{Table: "typo"}), api.CodeUnknownTable)
	n.expect("streaming [] [] 3")
	if specs := n.now().streamed; specs[1].Orders[0].Table != "x" || len(specs[2].Orders) != 1 || specs[2].Orders[0].From == nil || specs[2].Memory.Holder == "" {
		t.Fatalf("the orders were %+v, then %+v", specs[1].Orders, specs[2].Orders)
	}

	must(t, n.Cutover(n.ctx, "t", func(api.Verification) error { return nil }))
	n.expect("stopped [] [task_held] 3")
	if replay, err := n.Replay(n.ctx, "t"); err != nil || replay.Applied != 2 {
		t.Fatal(replay, err)
	}
}

func TestDestroy(t *testing.T) {
	n := start(t)
	definition := n.define("t", "a", "b")
	n.apply(definition)
	n.with(func(s *scene) {
		s.destruction, s.plan = errors.New("slot x is left"), api.Findings{{Code: api.CodeUnreachable}}
	})
	_, err := n.Tasks.Delete(n.ctx, "t", terraform)
	refused(t, err, api.CodeLeftBehind)
	n.expect("stopped [task_stopped] [] 1")
	definition.ForceDestroy = true
	n.apply(definition)
	if warnings, err := n.Tasks.Delete(n.ctx, "t", client.Write{}); err != nil || !strings.Contains(warnings.Error(), "slot x") {
		t.Fatal(warnings, err)
	}
	n.with(func(s *scene) { s.plan = nil })
	n.apply(definition)
	if specs := n.now().streamed; specs[len(specs)-1].Memory.Holder != "" {
		t.Fatal("a new task has the memory of the old one")
	}
}

func TestBatchRuns(t *testing.T) {
	n := start(t)
	definition := n.define("t", "a", "b")
	definition.Mode, definition.Schedule = api.IncrementalMode, &api.Schedule{Cron: "0 0 29 2 *"}
	n.apply(definition)
	must(t, n.Wait(n.ctx, "t", api.WaitCaughtUp))
	must(t, errors.Join(n.Run(n.ctx, "t", api.RunRequest{Full: true}), n.Wait(n.ctx, "t", api.WaitCaughtUp)))
	n.with(func(s *scene) { s.failure = errors.New("no") })
	must(t, n.Run(n.ctx, "t", api.RunRequest{}))
	refused(t, n.Wait(n.ctx, "t", api.WaitCaughtUp), api.CodeFailed)
	n.with(func(s *scene) { s.failure = nil })
	must(t, errors.Join(n.Stop(n.ctx, "t", api.StopRequest{}), n.Run(n.ctx, "t", api.RunRequest{}), n.Wait(n.ctx, "t", api.WaitCaughtUp)))
	n.expect("stopped [task_stopped] [] 0")

	runs, err := n.Runs(n.ctx, "t")
	must(t, err)
	if !slices.Equal(n.now().runs, []task.RunKind{task.Outstanding, task.Rebuild, task.Regular, task.Regular}) || len(runs) != 4 || runs[1].Outcome != api.RunFailed {
		t.Fatalf("ran %v, with the history %+v", n.now().runs, runs)
	}
	n.apply(definition)
	if status, err := n.Status(n.ctx, "t"); err != nil || len(status.NextRuns) != 5 {
		t.Fatal(status, err)
	}
}

func TestReadersSeeNoRowOfAFailedRun(t *testing.T) {
	n := start(t)
	definition := n.define("t", "a", "b")
	definition.Mode = api.FullLoad
	n.with(func(s *scene) {
		s.failure = api.Findings{{Code: api.CodeRejects, Message: "too many"}, {Code: api.CodeRowRefused, Message: "the row id=planted"}}
	})
	must(t, put(n, n.Tasks, "t", definition))
	refused(t, n.Wait(n.ctx, "t", api.WaitCaughtUp), api.CodeFailed)
	for _, role := range []api.Role{api.RoleReader, api.RoleOperator} {
		token, err := n.CreateToken(n.ctx, string(role), role)
		must(t, err)
		for _, route := range []string{"GET /v1/status", "GET /v1/tasks/t/status", "GET /v1/tasks/t/runs", "POST /v1/tasks/t/wait"} {
			method, path, _ := strings.Cut(route, " ")
			_, answer := n.request(method, path, "", "Authorization", "Bearer "+token.Secret)
			if strings.Contains(answer, "id=planted") != (role == api.RoleOperator) {
				t.Errorf("%s as %s: %s", route, role, answer)
			}
		}
	}
}

func TestForcedDestroyWithoutASecretStillCleansUp(t *testing.T) {
	n := start(t)
	definition, target, file := n.define("t", "a", "b"), connection("b"), filepath.Join(n.secrets, "b")
	target.Password, target.PasswordVersion, target.PasswordSecret = nil, nil, "b"
	must(t, errors.Join(os.WriteFile(file, []byte(password), 0o600), put(n, n.Connections, "b", target)))
	n.apply(definition)
	must(t, os.Remove(file))
	n.with(func(s *scene) { s.destruction = errors.New("login refused") })
	warnings, err := n.Tasks.Delete(n.ctx, "t", client.Write{Force: true})
	if err != nil || n.now().destroyed != 1 || !strings.Contains(warnings.Error(), "Drop the slot by hand.") {
		t.Fatal(warnings, err)
	}
}
