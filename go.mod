module github.com/ebbdb/ebb

go 1.26.0
