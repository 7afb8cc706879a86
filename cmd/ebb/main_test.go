package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/stcs"
	"github.com/ebbdb/ebb/plugins"
)

// TestMain lets scripts run ebb, and two plugins, as real processes.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"ebb":              main,
		"ebb-plugin-good":  func() { plugins.Serve(map[string]compaction.Strategy{"Good": stcs.Strategy{}}) },
		"ebb-plugin-wrong": func() { plugins.Serve(map[string]compaction.Strategy{"Wrong": unknownInput{}}) },
	})
}

// TestScripts runs testdata/*.txtar. There, $PLUGINS is a plugin directory
// that offers the classes Good and Wrong.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			path, err := exec.LookPath("ebb-plugin-good")
			env.Setenv("PLUGINS", filepath.Dir(path))
			env.Setenv("TMPDIR", os.TempDir()) // a socket's path must be short
			return err
		},
	})
}

type unknownInput struct{ stcs.Strategy }

func (unknownInput) Plan(context.Context, compaction.View) (compaction.Answer, error) {
	return compaction.Answer{Plans: []compaction.Plan{{Inputs: []uint64{999}}}}, nil
}
