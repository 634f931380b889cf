package task

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
)

// strayRejects returns the rejects of tables that the outline does not feed. No replay can apply them, and a table
// that comes back is loaded again.
func (f *flow) strayRejects(ctx context.Context) ([]ledger.RejectRef, error) {
	refs, err := f.ledger.RejectRefs(ctx, f.session)
	if len(refs) == 0 {
		return nil, err
	}
	fed := map[string]bool{}
	for _, t := range f.outline.Tables {
		fed[ledger.ID(t.Source)] = true
	}
	return slices.DeleteFunc(refs, func(ref ledger.RejectRef) bool { return fed[ref.Table] }), err
}

// retireRejects moves the stray rejects to the conflict log.
func (f *flow) retireRejects(ctx context.Context) error {
	const page = 500
	refs, err := f.strayRejects(ctx)
	for part := range slices.Chunk(refs, page) {
		if err == nil {
			err = f.ledger.Update(ctx, f.session, "", func() error { return f.ledger.RetireRejects(ctx, f.session, f.direction, part) })
		}
	}
	return err
}

// warnOfStrayRejects tells a plan what retireRejects would do. An outline with errors may lack tables, and is not
// carried out.
func (f *flow) warnOfStrayRejects(ctx context.Context) (api.Findings, error) {
	refs, err := f.strayRejects(ctx)
	if len(refs) == 0 || f.outline.Findings.Err() != nil {
		return nil, err
	}
	return api.Findings{{
		Code: api.CodeSkip, Warning: true, Attribute: "table_mappings",
		Message: fmt.Sprintf("this abandons %d pending rejects of tables that leave the task; the conflict log keeps them for 30 days", len(refs)),
		Remedy:  "To apply them, run `rowsync rejects " + f.outline.Task.Name + " --replay` first.",
	}}, err
}
