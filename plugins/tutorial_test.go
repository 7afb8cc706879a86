package plugins_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTutorialShowsCompiledCode(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	sources := []string{"cmd/ebb-plugin-lazy/main.go", "cmd/ebb-plugin-lazy/main_test.go", "example_test.go"}
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../docs/plugin-tutorial.md"), -1)
	if len(blocks) != len(sources) {
		t.Fatalf("the tutorial has %d blocks of Go, want %d", len(blocks), len(sources))
	}
	for i, source := range sources {
		if !strings.HasSuffix(read(source), blocks[i][1]) {
			t.Errorf("block %d of the tutorial differs from %s", i+1, source)
		}
	}
}
