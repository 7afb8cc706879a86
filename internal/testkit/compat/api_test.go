package compat_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

var writeAPI = flag.Bool("write-api", false, "rewrite "+apiFile+" from the source")

const (
	module  = "github.com/ebbdb/ebb"
	apiFile = "testdata/api.txt"
)

func TestTheExportedAPIIsAsPromised(t *testing.T) {
	var api listing
	for _, pkg := range publicPackages(t) {
		api.addPackage(pkg)
	}
	slices.Sort(api.lines)
	if *writeAPI {
		check(t, os.WriteFile(apiFile, []byte(strings.Join(api.lines, "\n")+"\n"), 0o644))
	}
	text, err := os.ReadFile(apiFile)
	check(t, err)
	promised := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range promised {
		if !slices.Contains(api.lines, line) {
			t.Errorf("this is promised, and is gone or has changed: %s", line)
		}
	}
	for _, line := range api.lines {
		if !slices.Contains(promised, line) {
			t.Errorf("this is new; hide it, or promise it with -write-api: %s", line)
		}
	}
}

// publicPackages returns those that another module can import, as the compiler exported them.
func publicPackages(t *testing.T) (packages []*types.Package) {
	const importable = `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`
	paths := slices.DeleteFunc(strings.Fields(goList(t, "-f", importable, module+"/...")), func(path string) bool {
		return strings.Contains(path+"/", "/internal/")
	})
	files := strings.Split(goList(t, append([]string{"-export", "-f", "{{.Export}}"}, paths...)...), "\n")
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(files[slices.Index(paths, path)])
	})
	for _, path := range paths {
		pkg, err := compiled.Import(path)
		check(t, err)
		packages = append(packages, pkg)
		// Having seen the sources read, go test does not reuse its last result once they change.
		_, err = os.ReadDir("../../.." + strings.TrimPrefix(path, module))
		check(t, err)
	}
	return packages
}

func goList(t *testing.T, args ...string) string {
	var stderr strings.Builder
	list := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	list.Stderr = &stderr
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &stderr)
	}
	return string(out)
}

// listing has a line for each thing that a program can depend on.
type listing struct {
	pkg   *types.Package
	lines []string
}

func (l *listing) add(format string, args ...any) {
	l.lines = append(l.lines, strings.TrimPrefix(l.pkg.Path(), "github.com/ebbdb/")+": "+fmt.Sprintf(format, args...))
}

func (l *listing) addPackage(pkg *types.Package) {
	l.pkg = pkg
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			l.add("const %s %s = %s", name, l.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.spell(object.Type()))
		case *types.Func:
			l.add("func %s%s", name, l.signature(object))
		case *types.TypeName:
			l.addType(name, object.Type())
		}
	}
}

func (l *listing) addType(name string, t types.Type) {
	switch shape := t.Underlying().(type) {
	case *types.Interface: // on one line, since a new method would break those who implement it
		var methods []string
		for m := range shape.Methods() {
			if m.Exported() {
				methods = append(methods, m.Name()+l.signature(m))
			}
		}
		l.add("type %s interface{%s}", l.spell(t), strings.Join(methods, "; "))
		return
	case *types.Struct:
		l.add("type %s struct", l.spell(t))
		for f := range shape.Fields() {
			if f.Exported() && f.Embedded() {
				l.add("type %s embeds %s", name, l.spell(f.Type()))
			} else if f.Exported() {
				l.add("type %s field %s %s", name, f.Name(), l.spell(f.Type()))
			}
		}
	default:
		l.add("type %s %s", l.spell(t), l.spell(shape))
	}
	onValue := types.NewMethodSet(t)
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		receiver, method := name, m.Obj().(*types.Func)
		if onValue.Lookup(l.pkg, method.Name()) == nil {
			receiver = "*" + name
		}
		if method.Exported() {
			l.add("type %s method (%s) %s%s", name, receiver, method.Name(), l.signature(method))
		}
	}
}

// signature leaves out the names of parameters and results, which may change.
func (l *listing) signature(f *types.Func) string {
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
		}
		return types.NewTuple(vars...)
	}
	s, generic := f.Signature(), ""
	for p := range s.TypeParams().TypeParams() {
		generic += fmt.Sprintf("[%s %s]", p, l.spell(p.Constraint()))
	}
	plain := types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	return generic + strings.TrimPrefix(l.spell(plain), "func")
}

func (l *listing) spell(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == l.pkg {
			return ""
		}
		return strings.TrimPrefix(p.Path(), module+"/")
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
