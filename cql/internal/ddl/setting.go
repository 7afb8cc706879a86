package ddl

import (
	"fmt"
	"slices"

	"github.com/ebbdb/ebb/cql/internal/syntax"
)

// Setting is an option as a statement gives it, or an entry of an option that is a map. It is
// checked only when its change is applied.
type Setting struct {
	Name string `json:"name"`
	Form Form   `json:"form"`
	// Text is the value of a constant.
	Text string `json:"text,omitempty"`
	// Entries are those of a map.
	Entries []Setting `json:"entries,omitempty"`
	// Source is the start of the value as it was written, for error messages.
	Source string `json:"source"`
}

// Form says what the value of a Setting is.
type Form string

// The forms of a Setting.
const (
	ConstantForm Form = "constant"
	MapForm      Form = "map"
	OtherForm    Form = "other" // No option takes this.
)

// settingMemory is what is counted for a Setting, with the maps and the JSON that it ends up in.
const settingMemory = 768

func (s Scope) settings(options []syntax.Option) ([]Setting, error) {
	var all []Setting
	for _, o := range options {
		setting, err := s.setting(o.Name, o.Value)
		if err != nil {
			return nil, err
		}
		all = append(all, setting)
	}
	return all, nil
}

func (s Scope) setting(name string, value syntax.Expr) (Setting, error) {
	out := Setting{Name: name, Form: OtherForm, Source: fmt.Sprintf("%.80s", value)}
	switch v := value.(type) {
	case *syntax.Literal:
		if v.Kind != syntax.Null {
			out.Form = ConstantForm
			out.Text = v.Text
		}
	case *syntax.Set:
		if len(v.Elems) == 0 {
			out.Form = MapForm
		}
	case *syntax.Map:
		return s.mapSetting(out, v)
	}
	return out, s.Meter.Take(settingMemory + storedCopies*(len(name)+len(out.Text)))
}

// mapSetting completes out with the entries of a map. It stays of OtherForm if a key is no constant.
func (s Scope) mapSetting(out Setting, m *syntax.Map) (Setting, error) {
	for pair := range slices.Chunk(m.Elems, 2) {
		key, ok := pair[0].(*syntax.Literal)
		if !ok || key.Kind == syntax.Null {
			return out, nil
		}
		entry, err := s.setting(key.Text, pair[1])
		if err != nil {
			return out, err
		}
		out.Entries = append(out.Entries, entry)
	}
	out.Form = MapForm
	return out, nil
}
