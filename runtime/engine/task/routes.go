package task

import (
	"context"
	"slices"

	"github.com/rowsync/terraform-provider-rowsync/runtime/connector"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/apply"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/check"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/ledger"
	"github.com/rowsync/terraform-provider-rowsync/runtime/engine/stream"
)

// routing is a stream's configuration as it is put together.
type routing struct {
	stream.Config
	// states has the state of each route's table, and places the route of each table.
	states []*ledger.Table
	places map[connector.TableName]int
}

func (g *routing) add(state *ledger.Table, subscription connector.Subscription, route *stream.Route) {
	g.places[subscription.Table.TableName] = len(g.Routes)
	g.Capture.Tables, g.Routes, g.states = append(g.Capture.Tables, subscription), append(g.Routes, route), append(g.states, state)
}

// route plans the stream of a flow's joined tables. Other is the opposite direction, if there is one.
func (r *Runner) route(f, other *flow) (*routing, error) {
	o := f.outline
	g := &routing{places: map[connector.TableName]int{}, Config: stream.Config{
		Source: f.source, Log: f.source.Log(), Capture: o.Capture, From: f.state.Position, Goal: f.goal(), Ahead: slices.Clone(f.state.Lanes),
		ExcludeReplicated: o.Task.ExcludeReplicated, Gauge: &r.gauges.of(f.direction).stream, Logger: r.host.Log,
	}}
	g.Capture.Tables = nil
	mark, homes, err := f.sites()
	g.Mark = mark
	for i, t := range o.Tables {
		if t.State.Phase != ledger.Joined {
			g.Hold = true
			continue
		}
		route := &stream.Route{
			Table: applied(t), From: f.ahead(t.State.From), Until: f.ahead(t.State.Until), Home: homes[i],
			Filled: t.State.Filled,
		}
		route.Table.Applied = &r.gauges.table(f.direction, t).applied
		route.Extend = func(ctx context.Context) (connector.Position, error) { return f.extendReplay(ctx, *t.State) }
		subscription := o.Subscription(t)
		subscription.From = route.From
		g.add(t.State, subscription, route)
	}
	for child := range len(g.Routes) {
		for _, key := range check.Cascades(g.states[child].Source) {
			g.link(f, child, key)
		}
	}
	if other != nil {
		g.add(nil, connector.Subscription{Table: o.Notes}, &stream.Route{Notes: other.ledger})
	}
	return g, err
}

// link makes a parent's changes cascade to a child. The parent is read for that even where its own rows need no
// changes, as far back as its definition holds.
func (g *routing) link(f *flow, child int, key connector.ForeignKey) {
	state := f.state.Tables[key.Parent]
	if state == nil {
		return // The parent is gone, and nothing can cascade from it.
	}
	if _, routed := g.places[key.Parent]; !routed {
		g.add(state, connector.Subscription{Table: state.Source}, &stream.Route{})
	}
	place := g.places[key.Parent]
	subscription, parent, t := &g.Capture.Tables[place], g.Routes[place], g.Routes[child].Table
	subscription.From, subscription.FullImage = f.ahead(state.Since), true
	link := apply.Link{Child: t, Scope: &apply.Scope{}, Parent: state.Source.Places(key.ParentColumns), OnDelete: key.OnDelete, OnUpdate: key.OnUpdate}
	inexact := false
	for _, name := range key.Columns {
		column := t.View.Column(t.TargetName(name))
		if column < 0 || slices.Contains(link.Parent, -1) {
			return // The key was dropped with its column.
		}
		link.Scope.Match = append(link.Scope.Match, column)
		inexact = inexact || t.Table.Columns[t.Table.Column(name)].Type.Loose && !t.View.Columns[column].Type.Loose
	}
	parent.Cascades = append(parent.Cascades, stream.Cascade{Link: link, Route: child, Inexact: inexact})
	if parent.Table != nil && check.Relays(state.Source, key) {
		link.Parent = nil
		for _, name := range key.ParentColumns {
			link.Parent = append(link.Parent, parent.Table.View.Column(parent.Table.TargetName(name)))
		}
		parent.Table.Links = append(parent.Table.Links, link)
	}
}

// extendReplay stores that a table's changes are replayed up to the present.
func (f *flow) extendReplay(ctx context.Context, state ledger.Table) (_ connector.Position, err error) {
	if state.Until, err = f.source.Log().Barrier(ctx, f.outline.Capture); err != nil {
		return "", err
	}
	session, err := f.target.Session(ctx, f.owner)
	if err != nil {
		return "", err
	}
	defer session.Close()
	return state.Until, f.ledger.Update(ctx, session, "", func() error { return f.ledger.SaveTables(ctx, session, &state) })
}
