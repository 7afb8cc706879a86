package compression

import "github.com/klauspost/compress/s2"

// snappyCodec writes Snappy blocks.
type snappyCodec struct{}

func (snappyCodec) Compress(dst, src []byte) ([]byte, error) {
	bound := s2.MaxEncodedLen(len(src))
	if bound < 0 {
		return dst, s2.ErrTooLarge
	}
	dst, room := spare(dst, bound)
	return dst[:len(dst)+len(s2.EncodeSnappy(room, src))], nil
}

func (snappyCodec) Decompress(dst, src []byte) error {
	// Decode would allocate whatever length src states.
	n, err := s2.DecodedLen(src)
	if err := checkLength(n, len(dst), err); err != nil {
		return err
	}
	_, err = s2.Decode(dst, src)
	return err
}
