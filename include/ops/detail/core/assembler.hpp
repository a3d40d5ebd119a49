// Macros of the GNU assembler's that mend what g++ gives it on two targets. Flags could do the
// same, but everyone who includes the headers would have to know them.
#pragma once

// MinGW's g++ spills wide vectors with aligned moves, but cannot align the stack for them. Each
// such move becomes the unaligned one, which is as fast.
#if defined(_WIN32) && defined(__x86_64__) && !defined(__clang__)
asm(".ifndef .Lopkiln_unaligned_moves\n"
    ".set .Lopkiln_unaligned_moves, 1\n"
    ".irp kind, ps, pd\n"
    ".macro vmova\\kind operands:vararg\n vmovu\\kind \\operands\n .endm\n"
    ".endr\n"
    ".irp bits, , 32, 64\n"
    ".macro vmovdqa\\bits operands:vararg\n vmovdqu\\bits \\operands\n .endm\n"
    ".endr\n"
    ".endif\n");
#endif

// With Helium, binutils 2.40 reads the conditional conversion `vcvtne` as a predicated `vcvtn`, and
// fails. It knows the same instructions by their older names.
#if defined(__ARM_FEATURE_MVE) && !defined(__clang__)
asm(".ifndef .Lopkiln_conversions\n"
    ".set .Lopkiln_conversions, 1\n"
    ".macro opkiln_spell types, older\n"
    ".macro vcvtne.\\types operands:vararg\n \\older \\operands\n .endm\n"
    ".endm\n"
    "opkiln_spell f32.s32, fsitosne\n opkiln_spell s32.f32, ftosizsne\n"
    "opkiln_spell f32.u32, fuitosne\n opkiln_spell u32.f32, ftouizsne\n"
    "opkiln_spell f64.s32, fsitodne\n opkiln_spell s32.f64, ftosizdne\n"
    "opkiln_spell f64.u32, fuitodne\n opkiln_spell u32.f64, ftouizdne\n"
    "opkiln_spell f64.f32, fcvtdsne\n opkiln_spell f32.f64, fcvtsdne\n"
    ".endif\n");
#endif
