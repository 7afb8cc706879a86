package compat_test

import (
	"slices"
	"strings"
	"testing"
)

func TestThePartsLinkNeitherTheRootNorCQLNorEachOther(t *testing.T) {
	parts := []string{module + "/commitlog", module + "/memtable", module + "/sstable"}
	for _, part := range parts {
		for _, path := range strings.Fields(goList(t, "-deps", part)) {
			isOtherPart := path != part && slices.Contains(parts, path)
			if isOtherPart || path == module || strings.HasPrefix(path, module+"/cql") || strings.HasPrefix(path, module+"/internal/work") {
				t.Errorf("%s links %s", part, path)
			}
		}
	}
}

func TestTheExportedAPINamesNoInternalType(t *testing.T) {
	var api listing
	for _, pkg := range publicPackages(t) {
		api.addPackage(pkg)
	}
	for _, line := range api.lines {
		if strings.Contains(line, "internal/") {
			t.Error(line)
		}
	}
}
