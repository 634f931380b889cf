package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// replacementNotice depends on no attribute: one may be unknown in the plan, and the apply must arrive at the same text.
const replacementNotice = "WARNING: replacing this task gives up its log position. The new task then fails on " +
	"the filled target tables, or empties them or appends, as existing_target says. " +
	"None of this applies with create_before_destroy, or where this plan only creates the resource: the task is then taken over."

var noNotice = tftypes.NewValue(tftypes.String, nil)

// planReplacement warns of a task that is planned as new although the runtime has it. That is all that a provider
// sees of -replace, replace_triggered_by and taint, and a task that is taken over looks the same.
//
// Terraform shows the warning for a tainted task. For the others it plans twice and drops the second plan's warnings,
// so the notice is a planned value as well.
func (r taskResource) planReplacement(ctx context.Context, resp *resource.ModifyPlanResponse) {
	name := nameOf(resp.Plan.Raw)
	// The apply plans again after the destruction, and must arrive at the same value.
	if _, destroyed := r.provider.destroyed.Load(name); !destroyed && !r.holdsPosition(ctx, name) {
		return
	}
	resp.Plan.Raw = with(resp.Plan.Raw, "notice", tftypes.NewValue(tftypes.String, replacementNotice))
	resp.Diagnostics.AddWarning(r.subject(resp.Plan.Raw)+": a replacement gives up the log position",
		"With -replace, replace_triggered_by or taint, the task of this name is destroyed first. The target keeps its rows, but the "+
			"new task must load them again, which existing_target must allow, or skip changes. To load again, set a new reload_trigger instead.\n\n"+
			"With create_before_destroy, or at a new address, the task is taken over and keeps its position.")
}

// holdsPosition reports whether there is a task whose destruction would give up a log position. A runtime that does
// not answer fails the checks that follow.
func (r taskResource) holdsPosition(ctx context.Context, name string) bool {
	if name == "" || r.provider.client == nil {
		return false
	}
	answer, _ := r.provider.client.Plan(ctx, api.PlanRequest{Task: &api.Task{Name: name}, Destroy: true})
	return slices.ContainsFunc(answer.Findings, func(f api.Finding) bool { return f.Code == api.CodeGiveUp })
}

func withKnownNotice(task tftypes.Value) tftypes.Value {
	if attributeOf(task, "notice").IsKnown() {
		return task
	}
	return with(task, "notice", noNotice)
}
