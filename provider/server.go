package provider

import (
	"bytes"
	"context"
	"reflect"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/client"
)

// NewServer returns the provider as Terraform talks to it.
func NewServer(version string) tfprotov6.ProviderServer {
	p := &rowsync{version: version}
	return server{providerserver.NewProtocol6(p)().(frameworkServer), p}
}

type frameworkServer interface {
	tfprotov6.ProviderServer
	tfprotov6.ActionServer
}

// server is the framework's, with short cuts for the four requests that a plan makes about each table mapping. A
// configuration can have thousands, and the framework rebuilds the schema for each attribute that it visits. A short
// cut only ever answers that all is valid and unchanged, and leaves any other answer to the framework.
type server struct {
	frameworkServer
	provider *rowsync
}

var mappingType = sync.OnceValue(func() tftypes.Type {
	var resp resource.SchemaResponse
	new(rowsync).mappingResource().Schema(context.Background(), resource.SchemaRequest{}, &resp)
	return resp.Schema.Type().TerraformType(context.Background())
})

func isMapping(typeName string) bool { return typeName == typePrefix+mappingKind.name }

func (s server) ValidateResourceConfig(ctx context.Context, req *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	if isMapping(req.TypeName) && req.ClientCapabilities != nil && req.ClientCapabilities.WriteOnlyAttributesAllowed {
		if config, err := req.Config.Unmarshal(mappingType()); err == nil && valid(config) {
			return &tfprotov6.ValidateResourceConfigResponse{}, nil
		}
	}
	return s.frameworkServer.ValidateResourceConfig(ctx, req)
}

// valid reports whether a mapping is known and within the rules, which ask for all that the schema requires. They do
// not see the ref, which no configuration may set.
func valid(config tftypes.Value) bool {
	mapping, known, err := decode[api.TableMapping](config)
	return err == nil && known && attributeOf(config, "ref").IsNull() && len(mappingKind.validate(mapping)) == 0
}

// UpgradeResourceState has nothing to upgrade while the schema is at version 0.
func (s server) UpgradeResourceState(ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	if isMapping(req.TypeName) && req.Version == 0 && req.RawState != nil {
		if state, err := req.RawState.Unmarshal(mappingType()); err == nil {
			upgraded, err := tfprotov6.NewDynamicValue(mappingType(), state)
			return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: &upgraded}, err
		}
	}
	return s.frameworkServer.UpgradeResourceState(ctx, req)
}

func (s server) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	if isMapping(req.TypeName) && s.provider.client != nil && len(req.Private) > 0 {
		if state, err := req.CurrentState.Unmarshal(mappingType()); err == nil && s.provider.listed.has(ctx, s.provider.client, state) {
			identity := identityOf(state)
			data, err := tfprotov6.NewDynamicValue(identity.Type(), identity)
			return &tfprotov6.ReadResourceResponse{
				NewState: req.CurrentState, Private: req.Private, NewIdentity: &tfprotov6.ResourceIdentityData{IdentityData: &data},
			}, err
		}
	}
	return s.frameworkServer.ReadResource(ctx, req)
}

// listedMappings are the stored mappings, read in one request when a plan refreshes the first. Terraform configures
// the provider anew for each plan, and writes nothing during one.
type listedMappings struct {
	once   sync.Once
	byName map[string]api.TableMapping
}

// has reports whether a state says exactly what is stored.
func (l *listedMappings) has(ctx context.Context, c *client.Client, state tftypes.Value) bool {
	l.once.Do(func() {
		mappings, _ := c.TableMappings.List(ctx) // After an error each is read by itself, which reports it.
		l.byName = make(map[string]api.TableMapping, len(mappings))
		for _, mapping := range mappings {
			l.byName[mapping.Name] = mapping
		}
	})
	known, _, err := decode[api.TableMapping](state)
	stored, ok := l.byName[known.Name]
	return ok && err == nil && reflect.DeepEqual(known, stored) && as[string](attributeOf(state, "ref")) == stored.Ref()
}

func (s server) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	if !isMapping(req.TypeName) || !unchanged(req) {
		return s.frameworkServer.PlanResourceChange(ctx, req)
	}
	return &tfprotov6.PlanResourceChangeResponse{
		PlannedState: req.PriorState, PlannedPrivate: req.PriorPrivate, PlannedIdentity: req.PriorIdentity,
	}, nil
}

// unchanged reports whether the framework would plan no change. Terraform's proposal alone does not say so: it keeps
// the prior value of an attribute that is left to its default.
func unchanged(req *tfprotov6.PlanResourceChangeRequest) bool {
	if !bytes.Equal(req.ProposedNewState.MsgPack, req.PriorState.MsgPack) {
		return false
	}
	prior, priorErr := req.PriorState.Unmarshal(mappingType())
	config, configErr := req.Config.Unmarshal(mappingType())
	if priorErr != nil || configErr != nil || prior.IsNull() {
		return false
	}
	for path, fallback := range mappingKind.defaults {
		was, written := prior, config
		for name := range strings.SplitSeq(path, ".") {
			was, written = attributeOf(was, name), attributeOf(written, name)
		}
		if was.Type() != nil && written.IsNull() && !was.Equal(tftypes.NewValue(was.Type(), fallback)) {
			return false
		}
	}
	return true
}
