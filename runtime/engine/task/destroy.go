package task

import (
	"context"
	"fmt"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
)

// Destroy releases the logs that a task holds, and removes its checkpoint and ownership. Its rows, rejects and
// conflict log stay. It does what it can where one database is out of reach, and its error says what is left.
func (e Engine) Destroy(ctx context.Context, spec Spec) error {
	if spec.Memory.Yielded() {
		return nil
	}
	var both ends
	var left api.Findings
	for _, end := range []struct {
		side   string
		config connector.Config
		db     *connector.Database
	}{{"source", spec.Source, &both.source}, {"target", spec.Target, &both.target}} {
		db, err := e.open(ctx, end.side, end.config)
		if err != nil {
			left = append(left, leftBehind(spec, end.side, err)...)
			continue
		}
		defer db.Close()
		*end.db = db
	}
	if left != nil && !spec.Task.ForceDestroy {
		return left
	}
	for _, direction := range []api.Direction{api.Reverse, api.Forward} {
		if direction == api.Reverse && !spec.Task.Bidirectional && spec.Memory.Captures[api.Reverse] == "" {
			continue
		}
		if err := release(ctx, both, spec, direction); err != nil {
			return err
		}
	}
	return left.Err()
}

// leftBehind says what a database that is out of reach keeps of a task, if anything.
func leftBehind(spec Spec, side string, cause error) api.Findings {
	const force = " Set force_destroy = true and apply, to destroy the task all the same."
	direction := api.Forward
	if side == "target" {
		direction = api.Reverse
	}
	finding := api.Finding{Code: api.CodeUnreachable, Attribute: side, Message: cause.Error()}
	switch cleanup := spec.Memory.Cleanups[direction]; {
	case cleanup != "":
		finding.Remedy = cleanup + force
	case side == "target" && spec.Memory.Holder != "":
		finding.Remedy = fmt.Sprintf("Its bookkeeping tables keep the rows of the task %q.", spec.Task.Name) + force
	default:
		return nil
	}
	return api.Findings{finding}
}

// release ends one direction of a task, on those of its databases that are open.
func release(ctx context.Context, both ends, spec Spec, direction api.Direction) error {
	source, target := both.source, both.target
	capture := remembered(spec, direction)
	if direction == api.Reverse {
		source, target = target, source
	}
	forget := func() error { return nil }
	if target != nil {
		f, err := openFlow(ctx, both, spec.Task.Name, direction, true)
		if err != nil {
			return err
		}
		defer f.session.Close()
		stored, exists, err := f.ledger.Task(ctx, f.session)
		if err != nil {
			return err
		}
		if exists && spec.Memory.Holder != "" && stored.Holder != spec.Memory.Holder {
			return nil // Another runtime has taken the task over, with all that it holds.
		}
		if exists {
			capture = stored.Hold()
		}
		forget = func() error {
			if err := target.Evict(ctx, f.owner); err != nil {
				return err
			}
			return f.ledger.Forget(ctx, f.session)
		}
	}
	if source != nil && capture.ID != "" {
		if err := source.Log().Release(ctx, capture); err != nil {
			return err
		}
	}
	return forget()
}

// Abandon releases the log that a task holds in a database which its new spec no longer reads. The runner of the
// old spec must have ended.
func (e Engine) Abandon(ctx context.Context, old, next Spec, direction api.Direction) error {
	if old.Memory.Yielded() {
		return nil
	}
	side, before, after := "source", old.Source, next.Source
	if direction == api.Reverse {
		side, before, after = "target", old.Target, next.Target
	}
	former, err := e.open(ctx, side, before)
	if err != nil {
		return err
	}
	defer former.Close()
	current, err := e.open(ctx, side, after)
	if err != nil {
		return err
	}
	defer current.Close()
	if former.Info().Same(current.Info()) {
		return nil
	}
	if direction == api.Reverse {
		return release(ctx, ends{target: former}, old, direction)
	}
	return release(ctx, ends{source: former}, old, direction)
}
