package task

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
)

// read opens a task's directions without claiming them.
func (e Engine) read(ctx context.Context, spec Spec, work func(flows) error) (err error) {
	defer connector.Contain(&err)
	both, err := e.openEnds(ctx, spec)
	if err != nil {
		return err
	}
	defer both.close()
	fs, err := openFlows(ctx, both, spec.Task, false)
	if err != nil {
		return err
	}
	defer fs.close()
	return work(fs)
}

// inspect surveys a task that may be running. A database that cannot be reached is a finding.
func (e Engine) inspect(ctx context.Context, spec Spec, more func(*flow) (api.Findings, error)) (findings api.Findings, err error) {
	err = e.read(ctx, spec, func(fs flows) error {
		for i, f := range fs {
			if err := fs.surveyRunning(ctx, i, spec); err != nil {
				return err
			}
			own, err := more(f)
			if findings = slices.Concat(findings, f.outline.Findings, own); err != nil {
				return err
			}
		}
		return nil
	})
	if finding, ok := errors.AsType[api.Finding](err); ok {
		return append(findings, finding), nil
	}
	if side, ok := errors.AsType[sideError](err); ok {
		finding := api.Finding{
			Code: api.CodeUnreachable, Attribute: side.side, Message: side.Error(),
			Remedy: "Check the connection's host, port, database and TLS settings, and that the runtime can reach the server.",
		}
		if connector.ClassOf(err) == connector.Login {
			finding.Code, finding.Remedy = api.CodeLogin, "Check the connection's username and password."
		}
		return append(findings, finding), nil
	}
	return findings, err
}

// surveyRunning surveys again if there is a gap and the task has meanwhile taken up a starting point or another hold
// on the log: it has then released the log that the survey looked for.
func (fs flows) surveyRunning(ctx context.Context, i int, spec Spec) error {
	for f := fs[i]; ; {
		if err := fs.survey(ctx, i, spec); err != nil || !f.state.Exists || !f.hasGap() {
			return err
		}
		now, _, err := f.ledger.Task(ctx, f.session)
		if err != nil || now.Anchor == f.state.Task.Anchor && slices.Equal(now.Used, f.state.Task.Used) {
			return err
		}
	}
}

func (f *flow) hasGap() bool {
	return slices.ContainsFunc(f.outline.Findings, func(f api.Finding) bool { return f.Code == api.CodeGap })
}

// Plan returns what stands in the way of running a spec, and warns of its effects. It changes nothing.
func (e Engine) Plan(ctx context.Context, spec Spec) (api.Findings, error) {
	return e.inspect(ctx, spec, func(f *flow) (api.Findings, error) {
		effects := f.outline.Effects
		if !spec.Task.Bidirectional && spec.Memory.Captures[api.Reverse] != "" {
			effects = append(effects, check.GivesUp("of the reverse direction"))
		}
		abandoned, err := f.warnOfStrayRejects(ctx)
		return append(effects, abandoned...), err
	})
}

// Drift returns how a stored task departs from its definition, and warns of what it holds. It changes nothing.
func (e Engine) Drift(ctx context.Context, spec Spec) (api.Findings, error) {
	findings, err := e.inspect(ctx, spec, func(f *flow) (api.Findings, error) {
		findings := f.outline.Repairs
		refs, err := f.ledger.RejectRefs(ctx, f.session)
		if len(refs) > 0 {
			findings = append(findings, api.Finding{
				Code: api.CodeRejects, Warning: true, Message: fmt.Sprintf("%d rejected rows are pending", len(refs)),
				Remedy: "See them with `rowsync rejects " + spec.Task.Name + "`, and apply them with --replay once the cause is fixed.",
			})
		}
		if err != nil || f.state.Task.Anchor == "" || !f.outline.Streams() || f.hasGap() {
			return findings, err
		}
		_, retained, err := f.source.Log().Backlog(ctx, f.outline.Capture, f.state.Position)
		return append(findings, warnOfLog(spec.Task, retained)...), err
	})
	// The checks' advice is for a task that is written, and would be noise on every plan.
	return slices.DeleteFunc(findings, func(f api.Finding) bool { return f.Warning && f.Code == api.CodeSetting }), err
}

// Tables describes the tables and views of a schema whose names match a glob, in any letter case.
func (e Engine) Tables(ctx context.Context, config connector.Config, schema, glob string) ([]api.TableInfo, error) {
	db, err := e.open(ctx, "database", config)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if schema == "" {
		schema = db.Info().DefaultSchema
	}
	entries, err := db.Tables(ctx, schema)
	if err != nil {
		return nil, err
	}
	var names []connector.TableName
	for _, entry := range entries {
		matches, err := path.Match(strings.ToLower(glob), strings.ToLower(entry.Name))
		if err != nil {
			return nil, api.Finding{Code: api.CodeInvalid, Attribute: "name", Message: fmt.Sprintf("%q is not a glob", glob), Remedy: "Use * and ? as wildcards."}
		}
		if !entry.Hidden && (matches || glob == "" || glob == "*") {
			names = append(names, entry.TableName)
		}
	}
	slices.SortFunc(names, func(a, b connector.TableName) int { return strings.Compare(a.Name, b.Name) })
	tables, err := db.Describe(ctx, names)
	infos := []api.TableInfo{}
	for _, table := range slices.DeleteFunc(tables, func(t *connector.Table) bool { return t == nil }) {
		info := api.TableInfo{Schema: table.Schema, Name: table.Name, View: table.View, Key: append([]string{}, table.Key...)}
		for _, column := range table.Columns {
			info.Columns = append(info.Columns, api.ColumnInfo{Name: column.Name, Type: column.Type.Native, Nullable: !column.NotNull})
		}
		infos = append(infos, info)
	}
	return infos, err
}
