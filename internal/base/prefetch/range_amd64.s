#include "textflag.h"

// The number of rounds depends on the size and not on the address, so that it can be predicted.

// func Around(p unsafe.Pointer, before, size int)
TEXT ·Around(SB), NOSPLIT, $0-24
	MOVQ p+0(FP), AX
	MOVQ size+16(FP), BX
	ADDQ AX, BX
	SUBQ before+8(FP), AX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JB         line
	PREFETCHT0 -1(BX)
	RET
