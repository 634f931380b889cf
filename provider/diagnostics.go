package provider

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// The codes of the provider's own findings.
const (
	codeStillWaiting api.Code = "still_waiting"
	codeInterrupted  api.Code = "interrupted"
)

// titles holds the summaries that read better than their codes.
var titles = map[api.Code]string{
	"":                "request failed",
	api.CodeInvalid:   "invalid configuration",
	api.CodeReload:    "this change reloads tables",
	api.CodeEmpty:     "this change empties tables",
	api.CodeSkip:      "this change skips source changes",
	api.CodeExpose:    "this change exposes data",
	api.CodeGiveUp:    "this change gives up the log position",
	api.CodeFailed:    "failed",
	api.CodeStopped:   "stopped",
	api.CodeHeld:      "held",
	api.CodeDifferent: "contents differ",
}

// report turns findings into diagnostics. Those of one kind on one attribute share a diagnostic, and the summary
// names the subject, because Terraform shows only one of the warnings that have the same summary.
func report(subject string, findings api.Findings) diag.Diagnostics {
	var groups []api.Findings
	for _, f := range findings {
		i := slices.IndexFunc(groups, func(g api.Findings) bool {
			return g[0].Code == f.Code && g[0].Warning == f.Warning && (f.Warning || g[0].Attribute == f.Attribute)
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	var diags diag.Diagnostics
	for _, group := range groups {
		first := group[0]
		summary := subject + ": " + cmp.Or(titles[first.Code], strings.ReplaceAll(string(first.Code), "_", " "))
		var d diag.Diagnostic = diag.NewErrorDiagnostic(summary, group.Error())
		if first.Warning {
			d = diag.NewWarningDiagnostic(summary, group.Error())
		}
		if first.Attribute != "" {
			d = diag.WithPath(parsePath(first.Attribute), d)
		}
		diags.Append(d)
	}
	return diags
}

// failure reports an error, if there is one.
func failure(subject string, err error) diag.Diagnostics { return report(subject, findingsOf(err)) }

// asWarnings returns a copy of the findings that cannot fail a plan or an apply.
func asWarnings(findings api.Findings) api.Findings {
	findings = slices.Clone(findings)
	for i := range findings {
		findings[i].Warning = true
	}
	return findings
}

var pathStep = regexp.MustCompile(`\[(\d+)\]|\[("(?:[^"\\]|\\.)*")\]|[^.\[\]]+`)

// parsePath reads a finding's attribute, such as filter[0].values or error_actions["23514"].
func parsePath(attribute string) path.Path {
	p := path.Empty()
	for _, step := range pathStep.FindAllStringSubmatch(attribute, -1) {
		if index, err := strconv.Atoi(step[1]); err == nil {
			p = p.AtListIndex(index)
		} else if key, err := strconv.Unquote(step[2]); err == nil {
			p = p.AtMapKey(key)
		} else {
			p = p.AtName(step[0])
		}
	}
	return p
}
