#include "textflag.h"

// func Around(p unsafe.Pointer, before, size int)
TEXT ·Around(SB), NOSPLIT, $0-24
	MOVQ p+0(FP), AX
	MOVQ size+16(FP), BX
	ADDQ AX, BX
	SUBQ before+8(FP), AX
	ANDQ $-64, AX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JB         line
	RET
