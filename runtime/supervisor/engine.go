package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/task"
)

// Engine is the part of task.Engine that runs tasks.
type Engine interface {
	Start(task.Spec, task.Host) Runner
	Secure(context.Context, task.Spec, task.Host) error
	LimitLog(context.Context, task.Spec) (retained int64, findings api.Findings, err error)
}

// Runner is a task.Runner.
type Runner interface {
	Stream(context.Context) error
	Batch(context.Context, task.RunKind) (task.RunResult, error)
	Progress() api.Progress
	Wait(context.Context) error
	Verify(context.Context, task.VerifyOptions, func(api.Verification) error) error
	Replay(context.Context) (api.Replay, error)
	Cutover(context.Context, func(api.Verification) error) error
}

// Explain returns an error as findings, and nil for nil.
func Explain(err error) api.Findings {
	if err == nil {
		return nil
	}
	if findings, ok := errors.AsType[api.Findings](err); ok {
		return findings
	}
	if finding, ok := errors.AsType[api.Finding](err); ok {
		return api.Findings{finding}
	}
	finding := api.Finding{Code: api.CodeFailed, Message: err.Error()}
	switch class := connector.ClassOf(err); {
	case class == connector.Login:
		finding.Code, finding.Remedy = api.CodeLogin, "Check the connection's username, password and database."
	case class == connector.Transient, errors.Is(err, context.DeadlineExceeded):
		finding.Code, finding.Remedy = api.CodeUnreachable, "Check that the database is up, and the connection's host, port and tls."
	case class == connector.Refused, class == connector.Duplicate:
		finding.Code = api.CodeRowRefused
	}
	return api.Findings{finding}
}

// The store takes values of a limited size, and a task of thousands of tables can have a finding for each.
const (
	maxFindingsOfCode = 50
	maxFindingText    = 8 << 10
	maxFindingsBytes  = 64 << 10
)

// abridge returns as many findings as a task's state has room for, and at least one of each code.
func abridge(findings api.Findings) (kept api.Findings) {
	size, counts := 0, map[api.Code]int{}
	for _, f := range findings {
		if n := counts[f.Code]; n == 0 || n < maxFindingsOfCode && size < maxFindingsBytes {
			f.Message, f.Remedy = clip(f.Message, maxFindingText), clip(f.Remedy, maxFindingText)
			kept, size = append(kept, f), size+len(f.Error())
			counts[f.Code]++
		}
	}
	if left := len(findings) - len(kept); left > 0 {
		kept = append(kept, api.Finding{
			Code: kept[0].Code, Warning: kept[0].Warning, Message: fmt.Sprintf("and %d more findings", left), Remedy: "A plan shows them all.",
		})
	}
	return kept
}

func clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}

// Has reports whether a finding that is no warning has one of the codes.
func Has(findings api.Findings, codes ...api.Code) bool {
	return slices.ContainsFunc(findings, func(f api.Finding) bool { return !f.Warning && slices.Contains(codes, f.Code) })
}

// passes reports whether another attempt may succeed with no operator involved. A secret's file may be in rotation.
func passes(err error) bool {
	class := connector.ClassOf(err)
	return class == connector.Transient || class == connector.Login ||
		Has(Explain(err), api.CodeUnreachable, api.CodeLogin, api.CodeSecret, api.CodeUnavailable)
}
