package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/client"
)

// kind is what tells the four kinds of definition apart.
type kind[T any] struct {
	name, title, description string
	// defaults holds strings and booleans, by attribute path.
	defaults   map[string]any
	validate   func(T) api.Findings
	collection func(*client.Client) client.Collection[T]
}

// managed is the lifecycle that all resources share.
type managed[T any] struct {
	*kind[T]
	provider *rowsync
}

var (
	_ resource.ResourceWithValidateConfig = managed[api.Task]{}
	_ resource.ResourceWithIdentity       = managed[api.Task]{}
	_ resource.ResourceWithImportState    = managed[api.Task]{}
)

// instanceKey is where private state keeps the ID under which this resource manages its object. See client.Write.
const instanceKey = "instance"

type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func instanceOf(ctx context.Context, private privateState) (instance string) {
	stored, _ := private.GetKey(ctx, instanceKey)
	_ = json.Unmarshal(stored, &instance) // There is none during an import.
	return instance
}

func setInstance(ctx context.Context, private privateState, instance string) diag.Diagnostics {
	stored, _ := json.Marshal(instance)
	return private.SetKey(ctx, instanceKey, stored)
}

func nameOf(object tftypes.Value) string { return as[string](attributeOf(object, "name")) }

// subject names an object at the start of a diagnostic.
func (r managed[T]) subject(object tftypes.Value) string {
	if name := nameOf(object); name != "" {
		return fmt.Sprintf("%s %.130q", r.title, name)
	}
	return r.title
}

func (r managed[T]) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + r.name
}

func (r managed[T]) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: r.description,
		Attributes:          resourceAttributes(fieldsOf(reflect.TypeFor[T](), ""), r.defaults),
	}
}

func (r managed[T]) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"name": identityschema.StringAttribute{RequiredForImport: true, Description: "The name in the runtime."},
	}}
}

func identify(identity *tfsdk.ResourceIdentity, object tftypes.Value) {
	identity.Raw = identityOf(object)
}

func identityOf(object tftypes.Value) tftypes.Value {
	return tftypes.NewValue(
		tftypes.Object{AttributeTypes: map[string]tftypes.Type{"name": tftypes.String}},
		map[string]tftypes.Value{"name": attributeOf(object, "name")})
}

func (r managed[T]) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	resp.Diagnostics.Append(report(r.subject(req.Config.Raw), validate(req.Config.Raw, r.validate))...)
}

func (r managed[T]) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughWithIdentity(ctx, path.Root("name"), path.Root("name"), req, resp)
}

// put returns the write's warnings, or what refused it. It leaves out a secret that is not configured, which keeps the
// stored one: so an imported object can be edited.
func (r managed[T]) put(ctx context.Context, plan tfsdk.Plan, config tfsdk.Config, write client.Write) api.Findings {
	definition, _, err := decodeWithSecrets[T](plan.Raw, config.Raw)
	if err != nil {
		return findingsOf(err)
	}
	meta, err := r.collection(r.provider.client).Put(ctx, nameOf(plan.Raw), definition, write)
	if err != nil && ctx.Err() != nil {
		return api.Findings{{Code: codeInterrupted, Message: "the runtime had not yet answered the write", Remedy: "Apply again."}}
	}
	return append(meta.Warnings, findingsOf(err)...)
}

// created reports whether an object is stored under an instance, also after an interrupt.
func (r managed[T]) created(ctx context.Context, name, instance string) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statusTimeout)
	defer cancel()
	_, meta, err := r.collection(r.provider.client).Get(ctx, name)
	return err == nil && meta.Instance == instance
}

// Create adopts an identical definition, as a lost response leaves one behind, and refuses a different one.
func (r managed[T]) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	name, instance := nameOf(req.Plan.Raw), client.NewInstance()
	findings := r.put(ctx, req.Plan, req.Config, client.Write{Create: true, Instance: instance})
	if ctx.Err() != nil && r.created(ctx, name, instance) {
		findings = nil // Without a state, a destroy would leave the object behind.
	}
	for i, f := range findings {
		if f.Code == api.CodeExists {
			findings[i].Attribute = "name"
			findings[i].Remedy = fmt.Sprintf("Choose another name, or import it: terraform import %s%s.LABEL %s", typePrefix, r.name, name)
		}
	}
	if resp.Diagnostics.Append(report(r.subject(req.Plan.Raw), findings)...); findings.Err() != nil {
		return
	}
	resp.State.Raw = req.Plan.Raw
	identify(resp.Identity, req.Plan.Raw)
	resp.Diagnostics.Append(setInstance(ctx, resp.Private, instance)...)
}

func (r managed[T]) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	identify(resp.Identity, req.Plan.Raw)
	findings := r.put(ctx, req.Plan, req.Config, client.Write{Instance: instanceOf(ctx, req.Private)})
	if resp.Diagnostics.Append(report(r.subject(req.Plan.Raw), findings)...); findings.Err() == nil {
		resp.State.Raw = req.Plan.Raw
	}
}

// read refreshes the attributes that the runtime stores. It returns the definition, or nil if there is none to go on with.
func (r managed[T]) read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) *T {
	prior := req.State.Raw
	identify(resp.Identity, prior) // OpenTofu insists on it even for an object that is gone.
	if r.provider.client == nil {
		resp.Diagnostics.AddWarning("Not refreshed", "The provider's configuration is not known until apply, so this plan cannot show drift.")
		return nil
	}
	stored, meta, err := r.collection(r.provider.client).Get(ctx, nameOf(prior))
	if client.IsNotFound(err) {
		resp.State.RemoveResource(ctx)
		return nil
	}
	if err == nil {
		resp.State.Raw, err = r.refreshed(prior, stored)
	}
	if err != nil {
		resp.Diagnostics.Append(failure(r.subject(prior), err)...)
		return nil
	}
	if instanceOf(ctx, req.Private) == "" {
		if meta.Instance == "" {
			meta.Instance = client.NewInstance()
		}
		resp.Diagnostics.Append(setInstance(ctx, resp.Private, meta.Instance)...)
	}
	return &stored
}

// refreshed keeps a state that says what is stored, since an empty text and an absent one are the same to the runtime.
func (r managed[T]) refreshed(prior tftypes.Value, stored T) (tftypes.Value, error) {
	if known, _, err := decode[T](prior); err == nil && reflect.DeepEqual(known, stored) {
		return prior, nil
	}
	state, err := encoder{defaults: r.defaults}.encode(prior.Type(), stored)
	if err != nil {
		return prior, err
	}
	for _, name := range outsideDefinition {
		if kept := attributeOf(prior, name); kept.Type() != nil {
			state = with(state, name, kept)
		}
	}
	return state, nil
}

func (r managed[T]) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	r.read(ctx, req, resp)
}

func (r managed[T]) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	write := client.Write{Instance: instanceOf(ctx, req.Private)}
	warnings, err := r.collection(r.provider.client).Delete(ctx, nameOf(req.State.Raw), write)
	resp.Diagnostics.Append(report(r.subject(req.State.Raw), append(warnings, findingsOf(err)...))...)
}
