package provider

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// claimedKey marks, in the private state of a planned destruction, a task that another address takes over.
const claimedKey = "claimed"

// ModifyPlan takes what changes from the prior state alone, and asks the runtime only for warnings and errors. It
// runs again during the apply, and must plan the same update then even if the task has healed.
func (r taskResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	prior, plan := req.State.Raw, req.Plan.Raw
	if plan.IsNull() {
		r.planDestroy(ctx, prior, resp)
		return
	}
	name := nameOf(plan)
	if name != "" && !r.provider.handovers.claim(name) {
		resp.Diagnostics.AddAttributeError(path.Root("name"), r.subject(plan)+": destroyed at another address",
			"This plan destroys the task at its old address, which would give up its log position. "+
				"Add a moved block from the old address to this one.")
		return
	}
	stored := !prior.IsNull() && nameOf(prior) == name
	if drift := driftOf(prior); stored && len(drift) > 0 {
		// Unknown values accept any outcome of the repair.
		resp.Plan.Raw = with(with(plan, "status", tftypes.NewValue(tftypes.String, tftypes.UnknownValue)),
			"drift", tftypes.NewValue(driftType, tftypes.UnknownValue))
		resp.Diagnostics.AddWarning(r.subject(plan)+": not as declared",
			strings.Join(drift, "\n")+"\n\nAn apply repairs what is safe to repair, and never reloads a table to do so.")
	}
	switch {
	case stored:
		resp.Plan.Raw = withKnownNotice(resp.Plan.Raw)
	case prior.IsNull():
		r.planReplacement(ctx, resp)
	default:
		// Terraform plans a replacement twice, the second time without the prior state.
		r.provider.renamed.Store(name, true)
		resp.Diagnostics.Append(r.losses(ctx, prior)...)
	}
	resp.Diagnostics.Append(r.check(ctx, req, stored)...)
}

func (r taskResource) planDestroy(ctx context.Context, prior tftypes.Value, resp *resource.ModifyPlanResponse) {
	if r.provider.handovers.release(ctx, nameOf(prior)) {
		resp.Diagnostics.Append(r.losses(ctx, prior)...)
		return
	}
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, claimedKey, []byte("true"))...)
	resp.Diagnostics.AddWarning(r.subject(prior)+": moves to another address",
		"Another resource declares a task of this name. It takes the task over, and nothing is deleted. A moved block says the same.")
}

// losses warns of what deleting a stored task gives up. Nothing here may block a destroy.
func (r taskResource) losses(ctx context.Context, prior tftypes.Value) diag.Diagnostics {
	task, _, err := decode[api.Task](prior)
	if err != nil || r.provider.client == nil {
		return nil
	}
	answer, err := r.provider.client.Plan(ctx, api.PlanRequest{Task: &task, Destroy: true})
	return report(r.subject(prior), asWarnings(append(answer.Findings, findingsOf(err)...)))
}

// check reports the effects of a new or edited task, and what its databases have against it.
func (r taskResource) check(ctx context.Context, req resource.ModifyPlanRequest, stored bool) diag.Diagnostics {
	subject := r.subject(req.Plan.Raw)
	task, known, err := decode[api.Task](req.Plan.Raw)
	if err != nil {
		return failure(subject, err)
	}
	if before, _, _ := decode[api.Task](req.State.Raw); known && reflect.DeepEqual(before, task) {
		return nil
	}
	if !known || r.provider.client == nil {
		return report(subject, unknownEffects(task, stored))
	}

	proposal, connectionsChange := api.PlanRequest{Task: &task}, false
	proposal.Connections, connectionsChange = r.provider.connections.find(slices.Compact([]string{task.Source, task.Target})...)
	proposal.TableMappings, _ = r.provider.mappings.find(task.TableMappings...)
	proposal.ConflictRules, _ = r.provider.rules.find(task.ConflictRules...)
	answer, err := r.provider.client.Plan(ctx, proposal)
	if err != nil {
		return failure(subject, err)
	}
	findings := answer.Findings
	if !answer.Checked {
		findings = slices.DeleteFunc(findings, func(f api.Finding) bool { return f.Code == api.CodeNotChecked })
		findings = append(findings, unknownEffects(task, stored)...)
	}
	if _, renamed := r.provider.renamed.Load(task.Name); renamed {
		afterRename(task, findings)
	}
	if connectionsChange {
		// An apply that writes a connection may also create its database, account or tables. The checks run again
		// after that, and before the task is stored.
		findings = asWarnings(findings)
	}
	return report(subject, findings)
}

// unknownEffects warns that the runtime could not be asked, wherever the answer could have been that rows are lost.
func unknownEffects(task api.Task, stored bool) api.Findings {
	warning := api.Finding{Code: api.CodeNotChecked, Warning: true}
	switch {
	case stored:
		warning.Message = "the databases cannot be asked before the apply, so this plan cannot tell whether the edit " +
			"reloads a table, skips changes or exposes data"
		warning.Remedy = "To see that first, apply what the task depends on with -target."
	case empties(task):
		warning.Attribute = "existing_target"
		warning.Message = "the task empties every target table that holds rows, and which those are is not known before the apply"
	default:
		return nil
	}
	return api.Findings{warning}
}

func empties(task api.Task) bool {
	return task.ExistingTarget == api.ExistingTruncate || task.ExistingTarget == api.ExistingRecreate
}

// afterRename restates the findings on filled tables for the moment when the task of the old name is gone.
func afterRename(task api.Task, findings api.Findings) {
	for i := range findings {
		switch f := &findings[i]; {
		case f.Code != api.CodeTargetRows:
		case empties(task):
			f.Code, f.Warning, f.Message, f.Remedy = api.CodeEmpty, true, "the renamed task empties it and loads it again", ""
		default:
			f.Remedy = `A renamed task is a new one. Keep the name, or set existing_target = "truncate" to load everything again.`
		}
	}
}
