package guard

import "github.com/ebbdb/ebb/compression"

// Codecs returns factories that, like their codecs, return an error in place of a panic.
func (g *Guard) Codecs(factories map[string]compression.Factory) map[string]compression.Factory {
	guarded := make(map[string]compression.Factory, len(factories))
	for class, factory := range factories {
		if factory != nil {
			guarded[class] = g.factory("the codec "+class, factory)
		}
	}
	return guarded
}

func (g *Guard) factory(name string, factory compression.Factory) compression.Factory {
	return func(options map[string]string) (_ compression.Codec, err error) {
		defer g.catch(&err, name)
		inner, err := factory(options)
		if inner == nil || err != nil {
			return nil, err
		}
		return codec{inner: inner, name: name, guard: g}, nil
	}
}

type codec struct {
	inner compression.Codec
	name  string
	guard *Guard
}

// Compress shows the codec only the free end of dst, so that one which fails to append cannot damage
// the chunks before.
func (c codec) Compress(dst, src []byte) (_ []byte, err error) {
	defer c.guard.catch(&err, c.name)
	out, err := c.inner.Compress(dst[len(dst):], src)
	return append(dst, out...), err
}

func (c codec) Decompress(dst, src []byte) (err error) {
	defer c.guard.catch(&err, c.name)
	return c.inner.Decompress(dst, src)
}
