module github.com/ebbdb/ebb

go 1.26.0

require (
	github.com/gofrs/flock v0.13.2
	github.com/klauspost/compress v1.21.0
	github.com/pierrec/lz4/v4 v4.2.0
	golang.org/x/sys v0.51.0
)
