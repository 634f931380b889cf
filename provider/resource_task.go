package provider

import (
	"context"
	"reflect"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/client"
	"github.com/rowsync/terraform-provider-rowsync/internal/schedule"
)

const (
	defaultTimeout = 30 * time.Minute
	// statusTimeout bounds the last look at a task, which also happens after a timeout or an interrupt.
	statusTimeout = 30 * time.Second
)

var taskKind = kind[api.Task]{
	name: "task", title: "Task",
	description: "Replicates the tables of its mappings from one connection to another. " +
		"Any attribute but `name` can be edited while it runs. Destroying it gives up its log position and keeps the target's data.",
	defaults: map[string]any{
		"mode":                      string(api.FullLoadAndCDC),
		"bidirectional":             false,
		"desired_state":             string(api.Running),
		"wait_for":                  string(api.WaitStarted),
		"exclude_replicated":        false,
		"existing_target":           string(api.ExistingFail),
		"owns_target":               false,
		"allow_target_triggers":     false,
		"manage_source":             false,
		"schema_changes":            string(api.SchemaApply),
		"write_mode":                string(api.Buffered),
		"force_destroy":             false,
		"schedule.time_zone":        "UTC",
		"verify_schedule.time_zone": "UTC",
	},
	validate:   schedule.ValidateTask,
	collection: func(c *client.Client) client.Collection[api.Task] { return c.Tasks },
}

type taskResource struct{ managed[api.Task] }

var _ resource.ResourceWithModifyPlan = taskResource{}

func (p *rowsync) taskResource() resource.Resource {
	return taskResource{managed[api.Task]{&taskKind, p}}
}

func (r taskResource) Schema(ctx context.Context, req resource.SchemaRequest, resp *resource.SchemaResponse) {
	r.managed.Schema(ctx, req, resp)
	const duration = " A duration such as `90s` or `2h`; 30 minutes unless set."
	resp.Schema.Attributes["timeouts"] = timeouts.Attributes(ctx, timeouts.Opts{
		Create: true, CreateDescription: "How long to wait for `wait_for` at creation, before a warning." + duration,
		Update: true, UpdateDescription: "How long to wait for `wait_for` after an edit, before an error." + duration,
		Delete: true, DeleteDescription: "How long to wait for the task to stop and clean up." + duration,
	})
	resp.Schema.Attributes["status"] = schema.StringAttribute{
		Computed: true, MarkdownDescription: "The state at the last refresh." + oneOf(api.Status("").Choices()),
	}
	resp.Schema.Attributes["drift"] = schema.ListAttribute{
		Computed: true, ElementType: types.StringType,
		MarkdownDescription: "The ways in which the task is not as declared. While there are any, the plan shows an update.",
	}
	resp.Schema.Attributes["notice"] = schema.StringAttribute{
		Computed: true,
		MarkdownDescription: "In the plan of a replacement, for which Terraform shows no warning of a provider, " +
			"says that the log position is given up. Null after a refresh.",
	}
}

// Create only warns once the task is stored. An error would taint it, and the next apply would load everything again.
func (r taskResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	limit := timeout(ctx, req.Plan, timeouts.Value.Create, &resp.Diagnostics)
	if r.managed.Create(ctx, req, resp); resp.Diagnostics.HasError() {
		return
	}
	resp.State.Raw = withKnownNotice(resp.State.Raw)
	shortfall := r.await(ctx, &resp.State, limit, false)
	resp.Diagnostics.Append(report(r.subject(req.Plan.Raw), asWarnings(shortfall))...)
}

func (r taskResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	limit := timeout(ctx, req.Plan, timeouts.Value.Update, &resp.Diagnostics)
	if r.managed.Update(ctx, req, resp); resp.Diagnostics.HasError() {
		return
	}
	repair := len(driftOf(req.State.Raw)) > 0
	if !worthWaiting(req.State.Raw, req.Plan.Raw, repair) {
		_, err := r.observe(ctx, &resp.State, r.provider.client.Status)
		resp.Diagnostics.Append(failure(r.subject(req.Plan.Raw), err)...)
		return
	}
	resp.Diagnostics.Append(report(r.subject(req.Plan.Raw), r.await(ctx, &resp.State, limit, repair))...)
}

// worthWaiting is false for the edits that must not hang while a database is down: setting force_destroy, and a new
// description.
func worthWaiting(prior, plan tftypes.Value, repair bool) bool {
	before, _, _ := decode[api.Task](prior)
	after, _, _ := decode[api.Task](plan)
	forcing := after.ForceDestroy && !before.ForceDestroy
	if !forcing && (repair || before.Description == after.Description) {
		return true
	}
	before.Description, before.ForceDestroy, before.WaitFor = after.Description, after.ForceDestroy, after.WaitFor
	return !reflect.DeepEqual(before, after)
}

func (r taskResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	task := r.read(ctx, req, resp)
	if task == nil {
		return
	}
	status, err := r.provider.client.Check(ctx, task.Name)
	if err == nil {
		resp.State.Raw = with(withStatus(resp.State.Raw, status), "notice", noNotice)
	}
	resp.Diagnostics.Append(report(r.subject(req.State.Raw), append(asWarnings(status.Warnings), findingsOf(err)...))...)
}

func (r taskResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	if claimed, _ := req.Private.GetKey(ctx, claimedKey); claimed != nil {
		return
	}
	if task, _, _ := decode[api.Task](req.State.Raw); !task.Mode.Batch() {
		r.provider.destroyed.Store(task.Name, true)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout(ctx, req.State, timeouts.Value.Delete, &resp.Diagnostics))
	defer cancel()
	r.managed.Delete(ctx, req, resp)
}

// await waits for a task that was just written, stores its status, and returns the ways in which it fell short.
// After a repair, drift that remains is one of them.
func (r taskResource) await(ctx context.Context, state *tfsdk.State, limit time.Duration, repair bool) api.Findings {
	task, _, _ := decode[api.Task](state.Raw) // The same value was decoded for the write.
	until := task.WaitFor
	if task.DesiredState == api.Stopped || until == "" {
		until = api.WaitStarted
	}
	waiting, stop := context.WithTimeout(ctx, limit)
	defer stop()
	waitErr := r.provider.wait(waiting, task.Name, until, func(progress string) { tflog.Info(ctx, progress) })
	gaveUp := waitErr != nil && waiting.Err() != nil

	look := r.provider.client.Status
	if repair {
		look = r.provider.client.Check
	}
	status, err := r.observe(ctx, state, look)
	switch {
	case gaveUp:
		return api.Findings{{
			Code: codeStillWaiting, Attribute: "wait_for", Message: "the wait for " + string(until) + " ended early: " + describe(status),
			Remedy: "The task is stored and goes on by itself. Follow it with `rowsync wait " + task.Name + "`, or raise timeouts.",
		}}
	case status.Hold != nil:
		return asWarnings(findingsOf(waitErr))
	case waitErr != nil:
		return findingsOf(waitErr)
	case err == nil && repair:
		return status.Drift
	default:
		return findingsOf(err)
	}
}

// observe stores the task's status. It stores one even after an error, since an apply may leave nothing unknown.
func (r taskResource) observe(
	ctx context.Context, state *tfsdk.State, look func(context.Context, string) (api.TaskStatus, error),
) (api.TaskStatus, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statusTimeout)
	defer cancel()
	status, err := look(ctx, nameOf(state.Raw))
	if err != nil {
		status = api.TaskStatus{Name: nameOf(state.Raw), Status: api.StatusStarting}
	}
	state.Raw = withStatus(state.Raw, status)
	return status, err
}

var driftType = tftypes.List{ElementType: tftypes.String}

func withStatus(task tftypes.Value, status api.TaskStatus) tftypes.Value {
	drift := make([]tftypes.Value, len(status.Drift))
	for i, f := range status.Drift {
		drift[i] = tftypes.NewValue(tftypes.String, f.Error())
	}
	task = with(task, "status", tftypes.NewValue(tftypes.String, string(status.Status)))
	return with(task, "drift", tftypes.NewValue(driftType, drift))
}

func driftOf(task tftypes.Value) []string {
	var drift []string
	for _, reason := range as[[]tftypes.Value](attributeOf(task, "drift")) {
		drift = append(drift, as[string](reason))
	}
	return drift
}

type planOrState interface {
	GetAttribute(ctx context.Context, at path.Path, target any) diag.Diagnostics
}

type operation func(timeouts.Value, context.Context, time.Duration) (time.Duration, diag.Diagnostics)

func timeout(ctx context.Context, task planOrState, of operation, diags *diag.Diagnostics) time.Duration {
	var configured timeouts.Value
	diags.Append(task.GetAttribute(ctx, path.Root("timeouts"), &configured)...)
	limit, invalid := of(configured, ctx, defaultTimeout)
	diags.Append(invalid...)
	return limit
}
