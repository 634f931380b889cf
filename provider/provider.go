// Package provider is the Terraform provider. It reaches the runtime only over HTTP.
//
// Schemas and conversions are derived from the types of package api, whose JSON names are the attribute names.
package provider

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/client"
)

const typePrefix = "rowsync_"

// rowsync is the provider. Terraform starts one for each provider configuration and each plan or apply, and all its
// resources, data sources and actions hold a pointer to it.
type rowsync struct {
	version string
	// client is nil while the provider's configuration has unknown values.
	client *client.Client
	listed *listedMappings

	connections proposals[api.Connection]
	mappings    proposals[api.TableMapping]
	rules       proposals[api.ConflictRule]
	handovers   handovers
	// renamed holds the new names of the tasks that this plan renames.
	renamed sync.Map
	// destroyed holds the names of the tasks whose log position this apply has given up.
	destroyed sync.Map
}

var (
	_ provider.ProviderWithActions   = (*rowsync)(nil)
	_ provider.ProviderWithFunctions = (*rowsync)(nil)

	errUnconfigured = errors.New("the provider's configuration is not known until apply. " +
		"Add depends_on for the resource that it comes from, or apply that resource first with -target")
)

func (p *rowsync) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "rowsync", p.version
}

type settings struct {
	Endpoint       string   `json:"endpoint"`
	Endpoints      []string `json:"endpoints"`
	Token          string   `json:"token"`
	CAFile         string   `json:"ca_file"`
	ClientCertFile string   `json:"client_cert_file"`
	ClientKeyFile  string   `json:"client_key_file"`
}

func (p *rowsync) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	text := func(description string) schema.StringAttribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Declares database replication, which a rowsync runtime (`rowsync serve`) carries out.",
		Attributes: map[string]schema.Attribute{
			"endpoint": text("URL of the runtime. Defaults to `ROWSYNC_ENDPOINT`, or else `" + client.DefaultEndpoint + "`."),
			"endpoints": schema.ListAttribute{
				Optional: true, ElementType: types.StringType,
				MarkdownDescription: "URLs of several nodes of one runtime, instead of `endpoint`. They are tried in turn.",
			},
			"token": schema.StringAttribute{
				Optional: true, Sensitive: true,
				MarkdownDescription: "API token. A `reader` token can plan; an apply needs `admin`. Defaults to `ROWSYNC_TOKEN`.",
			},
			"ca_file":          text("PEM file of a private authority that signed the runtime's certificate. Defaults to `ROWSYNC_CA_FILE`."),
			"client_cert_file": text("PEM file of a client certificate. Defaults to `ROWSYNC_CLIENT_CERT_FILE`."),
			"client_key_file":  text("PEM file of that certificate's key. Defaults to `ROWSYNC_CLIENT_KEY_FILE`."),
		},
	}
}

func (p *rowsync) ValidateConfig(_ context.Context, req provider.ValidateConfigRequest, resp *provider.ValidateConfigResponse) {
	resp.Diagnostics.Append(report("Provider", validate(req.Config.Raw, func(s settings) api.Findings {
		if s.Endpoint == "" || s.Endpoints == nil {
			return nil
		}
		return api.Findings{{
			Code: api.CodeInvalid, Attribute: "endpoints", Message: "endpoint and endpoints cannot be combined", Remedy: "Keep one of them.",
		}}
	}))...)
}

func (p *rowsync) Configure(_ context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	s, known, err := decode[settings](req.Config.Raw)
	if resp.Diagnostics.Append(failure("Provider", err)...); err != nil || !known {
		return
	}
	config := client.Config{
		Endpoint: cmp.Or(s.Endpoint, strings.Join(s.Endpoints, ","), os.Getenv("ROWSYNC_ENDPOINT")),
		Token:    cmp.Or(s.Token, os.Getenv("ROWSYNC_TOKEN")),
		CAFile:   cmp.Or(s.CAFile, os.Getenv("ROWSYNC_CA_FILE")),
		CertFile: cmp.Or(s.ClientCertFile, os.Getenv("ROWSYNC_CLIENT_CERT_FILE")),
		KeyFile:  cmp.Or(s.ClientKeyFile, os.Getenv("ROWSYNC_CLIENT_KEY_FILE")),
	}
	if config.Token == "" {
		resp.Diagnostics.AddAttributeError(path.Root("token"), "Provider: no token",
			"Set token or ROWSYNC_TOKEN. The runtime's first start writes one to admin.token in its data folder.")
		return
	}
	p.client, err = client.New(config)
	p.listed = new(listedMappings)
	resp.Diagnostics.Append(failure("Provider", err)...)
}

func (p *rowsync) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{p.connectionResource, p.mappingResource, p.ruleResource, p.taskResource}
}

func (p *rowsync) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{p.taskStatusDataSource, p.tablesDataSource}
}

func (p *rowsync) Actions(context.Context) []func() action.Action {
	return []func() action.Action{p.reloadAction, p.runAction, p.verifyAction}
}

func (p *rowsync) Functions(context.Context) []func() function.Function {
	return []func() function.Function{func() function.Function { return previewSchedule{} }}
}
