package schema

import "slices"

// Field is a field of a user-defined type.
type Field struct {
	Name string
	Type Type
}

// CreateType adds a user-defined type to a keyspace.
type CreateType struct {
	Keyspace, Name string
	Fields         []Field
	IfNotExists    bool
}

func (c CreateType) apply(e *editor) error {
	k, err := e.keyspace(c.Keyspace)
	if err != nil {
		return err
	}
	if err := checkName("type", c.Name); err != nil {
		return err
	}
	switch {
	case k.Type(c.Name) != nil:
		return unless(c.IfNotExists, invalidf("type %s.%s already exists", c.Keyspace, c.Name))
	case c.Name != UDT.String() && slices.Contains(kindNames, c.Name), c.Name == "varchar", c.Name == "frozen", c.Name == "vector":
		return invalidf("%s is the name of a built-in type", c.Name)
	case len(c.Fields) == 0:
		return invalidf("type %s needs a field", c.Name)
	case len(k.Types) >= MaxTypes:
		return invalidf("a keyspace may have %d types", MaxTypes)
	}
	t := Type{Kind: UDT, Name: c.Name}
	for _, f := range c.Fields {
		if err := t.addField(k, f); err != nil {
			return err
		}
	}
	return e.putType(*k, t)
}

// AlterType adds fields to a user-defined type, and then renames some, wherever the type is used.
type AlterType struct {
	Keyspace, Name   string
	Add              []Field
	Renames          []Rename
	IfExists         bool // excuses a missing type
	IfFieldNotExists bool // skips the additions that exist
	IfFieldExists    bool // skips the renames of fields that are missing
}

func (c AlterType) apply(e *editor) error {
	k := e.Keyspace(c.Keyspace)
	if k == nil || k.Type(c.Name) == nil {
		return unless(c.IfExists, noType(c.Keyspace, c.Name))
	}
	t := *k.Type(c.Name)
	t.Fields = slices.Clone(t.Fields)
	t.Elems = slices.Clone(t.Elems)
	for _, f := range c.Add {
		if c.IfFieldNotExists && slices.Contains(t.Fields, f.Name) {
			continue
		}
		if err := t.addField(k, f); err != nil {
			return err
		}
	}
	for _, r := range c.Renames {
		if err := t.renameField(r, c.IfFieldExists); err != nil {
			return err
		}
	}
	if t.Equal(*k.Type(c.Name)) {
		return nil
	}
	return e.putType(*k, t)
}

// DropType removes a user-defined type that nothing uses.
type DropType struct {
	Keyspace, Name string
	IfExists       bool
}

func (c DropType) apply(e *editor) error {
	old := e.Keyspace(c.Keyspace)
	if old == nil || old.Type(c.Name) == nil {
		return unless(c.IfExists, noType(c.Keyspace, c.Name))
	}
	k := *old
	i, _ := k.findType(c.Name)
	k.Types = without(k.Types, i)
	for _, t := range k.Types {
		if t.uses(c.Name) {
			return invalidf("cannot drop type %s.%s: it is still used by type %s", c.Keyspace, c.Name, t.Name)
		}
	}
	for _, t := range k.Tables {
		if usesType(t.Columns, c.Name) {
			return invalidf("cannot drop type %s.%s: it is still used by table %s", c.Keyspace, c.Name, t.Name)
		}
	}
	e.put(k)
	return nil
}

func noType(keyspace, name string) error {
	return notFoundf("type %s.%s does not exist", keyspace, name)
}

func usesType(columns []Column, name string) bool {
	return slices.ContainsFunc(columns, func(c Column) bool { return c.Type.uses(name) })
}

func (t *Type) checkNewField(name string) error {
	if slices.Contains(t.Fields, name) {
		return invalidf("field %s already exists in type %s", name, t.Name)
	}
	return checkName("field", name)
}

func (t *Type) addField(k *Keyspace, f Field) error {
	if err := t.checkNewField(f.Name); err != nil {
		return err
	}
	resolved, err := k.Resolve(f.Type)
	switch {
	case err != nil:
		return invalidf("field %s: %w", f.Name, err)
	case resolved.uses(t.Name):
		return invalidf("cannot add field %s: type %s would contain itself", f.Name, t.Name)
	case len(t.Fields) >= MaxTypeSize:
		return invalidf("type %s has too many fields", t.Name)
	}
	for _, table := range k.Tables {
		// A longer value would have another token.
		if usesType(table.PartitionKey(), t.Name) {
			return invalidf("cannot add field %s: type %s is in the partition key of table %s", f.Name, t.Name, table)
		}
	}
	t.Fields = append(t.Fields, f.Name)
	t.Elems = append(t.Elems, resolved)
	return nil
}

func (t *Type) renameField(r Rename, ifExists bool) error {
	i := slices.Index(t.Fields, r.From)
	if i < 0 {
		return unless(ifExists, notFoundf("field %s does not exist in type %s", r.From, t.Name))
	}
	if err := t.checkNewField(r.To); err != nil {
		return err
	}
	t.Fields[i] = r.To
	return nil
}

// putType adds or replaces a type, and brings every type and table that embeds it up to date.
func (e *editor) putType(k Keyspace, t Type) (err error) {
	i, found := k.findType(t.Name)
	k.Types = with(k.Types, i, found, t)
	for i, u := range k.Types {
		if !u.uses(t.Name) {
			continue
		}
		if u, err = k.Resolve(u); err != nil {
			return err
		}
		k.Types[i] = u
	}
	e.put(k)
	for _, table := range k.Tables {
		if !usesType(table.Columns, t.Name) {
			continue
		}
		if err := e.editTable(k.Name, table.Name, false, k.resolveColumns); err != nil {
			return err
		}
	}
	return nil
}

func (k *Keyspace) resolveColumns(t *Table) (err error) {
	for i := range t.Columns {
		c := &t.Columns[i]
		if c.Type, err = k.Resolve(c.Type); err != nil {
			return err
		}
		if c.Mask, err = c.Mask.checked(c.Type); err != nil {
			return err
		}
	}
	return nil
}
