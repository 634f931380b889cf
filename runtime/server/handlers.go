package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/control"
	"github.com/rowsync/terraform-provider-rowsync/runtime/store"
)

// Named is the input of an operation on one object. It is exported for huma's reflection.
type Named struct {
	Name string `path:"name" maxLength:"128"`
}

func (n *Named) subject() (string, string) { return n.Name, "" }

// Conditions are the headers of a write.
type Conditions struct {
	IfMatch     string `header:"If-Match" doc:"Refuse unless the ETag is this one."`
	IfNoneMatch string `header:"If-None-Match" enum:"*" doc:"Refuse to overwrite a different definition."`
	Instance    string `header:"Rowsync-Instance" maxLength:"128" doc:"The ID of the Terraform resource that writes."`
}

func (c Conditions) write(force bool) control.Write {
	return control.Write{Instance: c.Instance, Create: c.IfNoneMatch != "", IfMatch: c.IfMatch, Force: force}
}

type putInput[T any] struct {
	Named
	Conditions
	Body T
}

type deleteInput struct {
	Named
	Conditions
	Force bool `query:"force" doc:"Delete a task even if its databases cannot be cleaned up."`
}

func (d *deleteInput) subject() (string, string) {
	if d.Force {
		return d.Name, "force"
	}
	return d.Name, ""
}

type recordOutput[T any] struct {
	ETag     string `header:"ETag"`
	Instance string `header:"Rowsync-Instance"`
	Ref      string `header:"Rowsync-Ref" doc:"What a task lists to use this mapping or rule."`
	Warnings string `header:"Rowsync-Warnings" doc:"After a write, a JSON array of findings on what it has left in a database."`
	Body     T
}

func output[T any](record store.Record[T], err error) (*recordOutput[T], error) {
	out := &recordOutput[T]{ETag: `"` + record.ETag + `"`, Instance: record.Instance, Body: record.Definition}
	if content, ok := any(record.Definition).(interface{ Ref() string }); ok {
		out.Ref = content.Ref()
	}
	return out, err
}

func collection[T any](s *server, kind string, c control.Collection[T], nameOf func(*T) *string) {
	path := "/v1/" + kind + "s"
	answer(s, route{id: "list-" + kind + "s", pattern: "GET " + path, role: api.RoleReader, summary: "List the definitions"},
		func(ctx context.Context, _ *struct{}) ([]T, error) { return c.List(ctx) })
	handle(s, route{id: "get-" + kind, pattern: "GET " + path + "/{name}", role: api.RoleReader, summary: "Read a definition as it was written"},
		func(ctx context.Context, in *Named) (*recordOutput[T], error) { return output(c.Get(ctx, in.Name)) })
	handle(s, route{id: "put-" + kind, pattern: "PUT " + path + "/{name}", role: api.RoleAdmin, summary: "Check and store a definition"},
		func(ctx context.Context, in *putInput[T]) (*recordOutput[T], error) {
			if name := nameOf(&in.Body); *name == "" {
				*name = in.Name
			} else if *name != in.Name {
				return nil, api.Finding{
					Code: api.CodeInvalid, Attribute: "name", Remedy: "Use one name.",
					Message: fmt.Sprintf("the path names %q and the body %.200q", in.Name, *name),
				}
			}
			record, warnings, err := c.Put(ctx, in.Name, in.Body, in.write(false))
			out, err := output(record, err)
			if warnings != nil {
				text, _ := json.Marshal(warnings) // Findings hold nothing that JSON cannot express.
				out.Warnings = string(text)
			}
			return out, err
		})
	answer(s, route{id: "delete-" + kind, pattern: "DELETE " + path + "/{name}", role: api.RoleAdmin, summary: "Delete a definition"},
		func(ctx context.Context, in *deleteInput) (api.Deletion, error) {
			warnings, err := c.Delete(ctx, in.Name, in.write(in.Force))
			return api.Deletion{Warnings: warnings}, err
		})
}

func (s *server) definitions() {
	c := s.control
	collection(s, "connection", c.Connections, func(d *api.Connection) *string { return &d.Name })
	collection(s, "table-mapping", c.Mappings, func(d *api.TableMapping) *string { return &d.Name })
	collection(s, "conflict-rule", c.Rules, func(d *api.ConflictRule) *string { return &d.Name })
	collection(s, "task", c.Tasks, func(d *api.Task) *string { return &d.Name })
	answer(s, route{id: "plan", pattern: "POST /v1/plan", role: api.RoleReader, summary: "Check proposed definitions", bulk: true},
		func(ctx context.Context, in *body[api.PlanRequest]) (api.PlanResponse, error) {
			return c.Plan(ctx, in.Body)
		})
	type tablesInput struct {
		Named
		Schema string `query:"schema" maxLength:"1024"`
		Glob   string `query:"name" maxLength:"1024"`
	}
	answer(s, route{id: "list-tables", pattern: "GET /v1/connections/{name}/tables", role: api.RoleReader, summary: "Describe a database's tables"},
		func(ctx context.Context, in *tablesInput) ([]api.TableInfo, error) {
			return c.Tables(ctx, in.Name, in.Schema, in.Glob)
		})
}

// commandInput is a command on a task, whose options may be left out.
type commandInput[T any] struct {
	Named
	Request string `header:"Idempotency-Key" maxLength:"128" doc:"Makes a repeated command take effect once."`
	Body    *T
}

func (in *commandInput[T]) options() (options T) {
	if in.Body != nil {
		options = *in.Body
	}
	return options
}

func (in *commandInput[T]) command(ctx context.Context) control.Command {
	return control.Command{Task: in.Name, Actor: callerOf(ctx).Name, Request: in.Request}
}

func (in *commandInput[T]) subject() (string, string) {
	detail, _ := json.Marshal(in.options()) // It was just decoded from JSON.
	if len(detail) == len("{}") {
		return in.Name, ""
	}
	return in.Name, fmt.Sprintf("%.2000s", detail)
}

func taskRoute(method, id string, role api.Role, summary string) route {
	return route{id: id, pattern: method + " /v1/tasks/{name}/" + id, role: role, summary: summary}
}

func command[T any](s *server, id, summary string, do func(context.Context, control.Command, T) error) {
	perform(s, taskRoute(http.MethodPost, id, api.RoleOperator, summary),
		func(ctx context.Context, in *commandInput[T]) error { return do(ctx, in.command(ctx), in.options()) })
}

func (s *server) tasks() {
	c := s.control
	s.status()
	command(s, "stop", "Stop a task at a commit", c.Stop)
	command(s, "resume", "Start a stopped, held or failed task", c.Resume)
	command(s, "reload", "Load tables again", c.Reload)
	command(s, "run", "Queue a batch run", c.Run)
	perform(s, taskRoute(http.MethodPost, "wait", api.RoleReader, "Wait until a task has started or caught up"),
		func(ctx context.Context, in *commandInput[api.WaitRequest]) error {
			return c.Wait(ctx, in.Name, in.options().For)
		})
	stream(s, taskRoute(http.MethodPost, "verify", api.RoleOperator, "Compare contents"),
		func(ctx context.Context, in *commandInput[api.VerifyRequest], each func(api.Verification) error) error {
			return c.Verify(ctx, in.Name, in.options(), each)
		})
	stream(s, taskRoute(http.MethodPost, "cutover", api.RoleOperator, "Drain, verify, set sequences and hold"),
		func(ctx context.Context, in *commandInput[struct{}], each func(api.Verification) error) error {
			return c.Cutover(ctx, in.command(ctx), each)
		})
	stream(s, taskRoute(http.MethodGet, "rejects", api.RoleOperator, "List the pending rejects"),
		func(ctx context.Context, in *Named, each func(api.Reject) error) error {
			return c.Rejects(ctx, in.Name, each)
		})
	stream(s, taskRoute(http.MethodGet, "conflicts", api.RoleOperator, "List the conflict log"),
		func(ctx context.Context, in *Named, each func(api.Conflict) error) error {
			return c.Conflicts(ctx, in.Name, each)
		})
	answer(s, taskRoute(http.MethodPost, "replay", api.RoleOperator, "Apply the pending rejects again"),
		func(ctx context.Context, in *Named) (api.Replay, error) { return c.Replay(ctx, in.Name) })
}

func (s *server) status() {
	answer(s, route{id: "list-status", pattern: "GET /v1/status", role: api.RoleReader, summary: "Read the status of every task"},
		func(ctx context.Context, _ *struct{}) ([]api.TaskStatus, error) {
			statuses, err := s.control.Statuses(ctx)
			for i := range statuses {
				concealStatus(ctx, &statuses[i])
			}
			return statuses, err
		})
	type statusInput struct {
		Named
		Check bool `query:"check" doc:"Also ask the databases for drift."`
	}
	answer(s, taskRoute(http.MethodGet, "status", api.RoleReader, "Read a task's status"),
		func(ctx context.Context, in *statusInput) (api.TaskStatus, error) {
			status, err := s.control.Status(ctx, in.Name, in.Check)
			concealStatus(ctx, &status)
			return status, err
		})
	answer(s, taskRoute(http.MethodGet, "runs", api.RoleReader, "List past runs, newest first"),
		func(ctx context.Context, in *Named) ([]api.Run, error) {
			runs, err := s.control.Runs(ctx, in.Name)
			for i := range runs {
				concealRun(ctx, &runs[i])
			}
			return runs, err
		})
}

type tokenInput struct {
	Body struct {
		Name string   `json:"name" required:"true" pattern:"^\\w[\\w.-]{0,127}$" patternDescription:"1 to 128 ASCII letters, digits, _ . and -"`
		Role api.Role `json:"role" required:"true" enum:"admin,operator,reader"`
	}
}

func (t *tokenInput) subject() (string, string) { return t.Body.Name, string(t.Body.Role) }

func (s *server) administration() {
	st := s.control.Store
	admin := func(id, pattern, summary string) route {
		return route{id: id, pattern: pattern, role: api.RoleAdmin, summary: summary, bulk: id == "restore"}
	}
	answer(s, admin("list-tokens", "GET /v1/tokens", "List the tokens"),
		func(ctx context.Context, _ *struct{}) ([]api.Token, error) { return st.Tokens(ctx) })
	answer(s, admin("create-token", "POST /v1/tokens", "Create a token"),
		func(ctx context.Context, in *tokenInput) (api.Token, error) {
			return st.CreateToken(ctx, in.Body.Name, in.Body.Role)
		})
	perform(s, admin("revoke-token", "DELETE /v1/tokens/{name}", "Revoke a token"),
		func(ctx context.Context, in *Named) error { return st.RevokeToken(ctx, in.Name) })
	answer(s, admin("read-audit", "GET /v1/audit", "Read the audit log"),
		func(ctx context.Context, _ *struct{}) ([]api.AuditEntry, error) { return st.AuditLog(ctx) })
	answer(s, admin("rotate-key", "POST /v1/key/rotate", "Encrypt all secrets with the key file's first key"),
		func(ctx context.Context, _ *struct{}) (api.Rotation, error) { return st.Rotate(ctx) })
	answer(s, admin("backup", "GET /v1/backup", "Save the definitions"),
		func(ctx context.Context, _ *struct{}) (store.Backup, error) { return st.Backup(ctx) })
	perform(s, admin("restore", "POST /v1/restore", "Load a backup"),
		func(ctx context.Context, in *body[store.Backup]) error { return st.Restore(ctx, in.Body) })
}
