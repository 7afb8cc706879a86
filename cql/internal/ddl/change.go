// Package ddl translates between CQL's data definition statements and the schema package,
// which holds the rules.
package ddl

import (
	"fmt"
	"slices"

	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/schema"
)

// Effect says what a statement does if it does anything, in the words of the native protocol.
type Effect struct {
	Change   string // CREATED, UPDATED or DROPPED
	Target   string // KEYSPACE, TABLE or TYPE
	Keyspace string
	Name     string
}

const created, updated, dropped = "CREATED", "UPDATED", "DROPPED"

// Scope is what the names in a statement refer to.
type Scope struct {
	Schema *schema.Schema
	// Keyspace is the current keyspace, if any.
	Keyspace string
}

// Qualify fills in the current keyspace.
func (s Scope) Qualify(n syntax.Name) (syntax.Name, error) {
	if n.Keyspace == "" {
		n.Keyspace = s.Keyspace
	}
	if n.Keyspace == "" {
		return n, syntax.Invalidf("no keyspace has been specified: USE a keyspace, or write keyspace.%s", n.Name)
	}
	return n, nil
}

// Lookup returns the keyspace of that name.
func (s Scope) Lookup(keyspace string) (*schema.Keyspace, error) {
	if k := s.Schema.Keyspace(keyspace); k != nil {
		return k, nil
	}
	return nil, syntax.Invalidf("keyspace %s does not exist", keyspace)
}

// Table returns the table of that name, and its keyspace.
func (s Scope) Table(n syntax.Name) (*schema.Keyspace, *schema.Table, error) {
	n, err := s.Qualify(n)
	if err != nil {
		return nil, nil, err
	}
	k, err := s.Lookup(n.Keyspace)
	if err != nil {
		return nil, nil, err
	}
	if t := k.Table(n.Name); t != nil {
		return k, t, nil
	}
	return nil, nil, syntax.Invalidf("table %s.%s does not exist", n.Keyspace, n.Name)
}

// Change returns the change that a CREATE, ALTER or DROP statement asks for.
func (s Scope) Change(statement syntax.Statement) (schema.Change, Effect, error) {
	var change schema.Change
	var effect Effect
	var err error
	on := func(verb, target string, name syntax.Name, build func(syntax.Name) (schema.Change, error)) {
		if name, err = s.Qualify(name); err == nil {
			effect = Effect{Change: verb, Target: target, Keyspace: name.Keyspace, Name: name.Name}
			change, err = build(name)
		}
	}
	switch st := statement.(type) {
	case *syntax.DefineKeyspace:
		effect = Effect{Change: created, Target: "KEYSPACE", Keyspace: st.Name}
		if st.Alter {
			effect.Change = updated
		}
		change, err = defineKeyspace(st)
	case *syntax.CreateTable:
		on(created, "TABLE", st.Name, func(n syntax.Name) (schema.Change, error) { return s.createTable(n, st) })
	case *syntax.AlterTable:
		on(updated, "TABLE", st.Name, func(n syntax.Name) (schema.Change, error) { return s.alterTable(n, st) })
	case *syntax.CreateType:
		on(created, "TYPE", st.Name, func(n syntax.Name) (schema.Change, error) {
			fields, err := fieldsOf(n, st.Fields)
			return schema.CreateType{Keyspace: n.Keyspace, Name: n.Name, Fields: fields, IfNotExists: st.IfNotExists}, err
		})
	case *syntax.AlterType:
		on(updated, "TYPE", st.Name, func(n syntax.Name) (schema.Change, error) {
			fields, err := fieldsOf(n, st.Add)
			return schema.AlterType{
				Keyspace: n.Keyspace, Name: n.Name, Add: fields, Renames: st.Renames,
				IfExists: st.IfExists, IfFieldNotExists: st.Guarded, IfFieldExists: st.Guarded,
			}, err
		})
	case *syntax.Drop:
		on(dropped, targets[st.Object], st.Name, func(n syntax.Name) (schema.Change, error) { return drop(n, st), nil })
	default:
		err = fmt.Errorf("%T does not change the schema", st)
	}
	return change, effect, err
}

var targets = map[syntax.Object]string{syntax.Keyspace: "KEYSPACE", syntax.Table: "TABLE", syntax.UserType: "TYPE"}

func drop(n syntax.Name, st *syntax.Drop) schema.Change {
	switch st.Object {
	case syntax.Keyspace:
		return schema.DropKeyspace{Name: n.Keyspace, IfExists: st.IfExists}
	case syntax.Table:
		return schema.DropTable{Keyspace: n.Keyspace, Name: n.Name, IfExists: st.IfExists}
	default:
		return schema.DropType{Keyspace: n.Keyspace, Name: n.Name, IfExists: st.IfExists}
	}
}

func defineKeyspace(st *syntax.DefineKeyspace) (schema.Change, error) {
	var replication map[string]string
	var durable *bool
	err := eachOption(st.Options, func(o syntax.Option) (err error) {
		switch o.Name {
		case "replication":
			replication, err = textMap(o)
		case "durable_writes":
			durable = new(bool)
			*durable, err = boolean(o)
		default:
			err = unknownOption(o)
		}
		return err
	})
	if st.Alter {
		return schema.AlterKeyspace{Name: st.Name, Replication: replication, DurableWrites: durable, IfExists: st.Guarded}, err
	}
	if err == nil && replication == nil {
		err = configf("missing mandatory option 'replication'")
	}
	return schema.CreateKeyspace{Name: st.Name, Replication: replication, DurableWrites: durable, IfNotExists: st.Guarded}, err
}

func (s Scope) createTable(n syntax.Name, st *syntax.CreateTable) (schema.Change, error) {
	if len(st.Keys) != 1 {
		return nil, syntax.Invalidf("table %s declares %d PRIMARY KEYs, and exactly one is required", n.Name, len(st.Keys))
	}
	rest, err := s.columns(n, st.Columns)
	if err != nil {
		return nil, err
	}
	key := st.Keys[0]
	var columns []schema.Column
	for i, name := range slices.Concat(key.Partition, key.Clustering) {
		at := slices.IndexFunc(rest, func(c schema.Column) bool { return c.Name == name })
		if at < 0 {
			return nil, syntax.Invalidf("column %s in the PRIMARY KEY is unknown, or is named twice", name)
		}
		c := rest[at]
		if c.Role == schema.Static {
			return nil, syntax.Invalidf("static column %s cannot be part of the PRIMARY KEY", name)
		}
		if c.Role = schema.Clustering; i < len(key.Partition) {
			c.Role = schema.PartitionKey
		}
		columns, rest = append(columns, c), slices.Delete(rest, at, at+1)
	}
	for i, o := range st.Order {
		if i >= len(key.Clustering) || key.Clustering[i] != o.Column {
			return nil, syntax.Invalidf("CLUSTERING ORDER BY must name the clustering columns %v in their order, "+
				"and %s is out of place", key.Clustering, o.Column)
		}
		columns[len(key.Partition)+i].Desc = o.Desc
	}
	return schema.CreateTable{
		Keyspace: n.Keyspace, Name: n.Name, Columns: append(columns, rest...),
		CompactStorage: st.CompactStorage, Options: tableOptions(st.Options), IfNotExists: st.IfNotExists,
	}, nil
}

func (s Scope) alterTable(n syntax.Name, st *syntax.AlterTable) (schema.Change, error) {
	switch {
	case st.Add != nil:
		columns, err := s.columns(n, st.Add)
		return schema.AddColumns{Keyspace: n.Keyspace, Table: n.Name, Columns: columns, IfExists: st.IfExists, IfNotExists: st.Guarded}, err
	case st.Drop != nil:
		return schema.DropColumns{Keyspace: n.Keyspace, Table: n.Name, Columns: st.Drop, IfExists: st.IfExists, IfColumnExists: st.Guarded}, nil
	case st.Renames != nil:
		return schema.RenameColumns{Keyspace: n.Keyspace, Table: n.Name, Renames: st.Renames, IfExists: st.IfExists, IfColumnExists: st.Guarded}, nil
	case st.SetMask != nil:
		change := schema.SetMask{Keyspace: n.Keyspace, Table: n.Name, Column: st.SetMask.Name, IfExists: st.IfExists, IfColumnExists: st.Guarded}
		var err error
		if t := s.Schema.Table(n.Keyspace, n.Name); t != nil && t.Column(change.Column) != nil {
			change.Mask, err = s.mask(n, st.SetMask.Mask, syntax.Type{Type: t.Column(change.Column).Type})
		} else if st.SetMask.Mask != nil {
			// The column may appear before this change is made, and must not then lose a mask.
			change.Mask = &schema.Mask{Func: schema.MaskFunc(st.SetMask.Mask.Name)}
		}
		return change, err
	}
	return schema.AlterTable{Keyspace: n.Keyspace, Name: n.Name, Options: tableOptions(st.Options), IfExists: st.IfExists}, nil
}

func (s Scope) columns(n syntax.Name, defs []syntax.ColumnDef) ([]schema.Column, error) {
	if len(defs) > schema.MaxColumns {
		return nil, syntax.Invalidf("a table may have %d columns", schema.MaxColumns)
	}
	columns := make([]schema.Column, len(defs))
	for i, def := range defs {
		if err := def.Type.Within(n.Keyspace); err != nil {
			return nil, err
		}
		mask, err := s.mask(n, def.Mask, def.Type)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", def.Name, err)
		}
		columns[i] = schema.Column{Name: def.Name, Type: def.Type.Type, Role: schema.Regular, Mask: mask}
		if def.Static {
			columns[i].Role = schema.Static
		}
	}
	return columns, nil
}

func fieldsOf(n syntax.Name, defs []syntax.ColumnDef) (fields []schema.Field, err error) {
	for _, def := range defs {
		if err := def.Type.Within(n.Keyspace); err != nil {
			return nil, err
		}
		fields = append(fields, schema.Field{Name: def.Name, Type: def.Type.Type})
	}
	return fields, nil
}

func (s Scope) mask(n syntax.Name, call *syntax.Call, columnType syntax.Type) (mask *schema.Mask, err error) {
	if call == nil {
		return nil, nil
	}
	c := term.Compiler{Keyspace: s.Schema.Keyspace(n.Keyspace)}
	t, err := c.Resolve(columnType)
	if err != nil {
		return nil, err
	}
	args, err := c.MaskArgs(call, 0, t)
	mask = &schema.Mask{Func: schema.MaskFunc(call.Name), Args: make([][]byte, len(args))}
	for i := 0; i < len(args) && err == nil; i++ {
		mask.Args[i], err = args[i].Eval(&term.Env{})
	}
	return mask, err
}
