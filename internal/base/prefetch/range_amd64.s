#include "textflag.h"

// The number of rounds depends on the size and not on the address, so that it can be predicted.

// func Near(p unsafe.Pointer, offset, size int)
TEXT ·Near(SB), NOSPLIT, $0-24
	MOVQ p+0(FP), AX
	ADDQ offset+8(FP), AX
	MOVQ size+16(FP), BX
	ADDQ AX, BX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JB         line
	PREFETCHT0 -1(BX)
	RET
