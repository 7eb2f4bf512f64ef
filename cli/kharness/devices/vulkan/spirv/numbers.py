"""The numbers of the SPIR-V specification that kharness uses, under its own names."""

from enum import IntEnum

MAGIC = b"\x03\x02\x23\x07"
GL_COMPUTE = 5
"""The execution model."""
LOCAL_SIZE, LOCAL_SIZE_ID = 17, 38
"""Execution modes."""
WORKGROUP_SIZE = 25
"""The built-in."""


class Op(IntEnum):
    Name = 5
    MemberName = 6
    String = 7
    Line = 8
    Extension = 10
    ExtInstImport = 11
    ExtInst = 12
    EntryPoint = 15
    ExecutionMode = 16
    Capability = 17
    TypeVoid = 19
    TypeBool = 20
    TypeInt = 21
    TypeFloat = 22
    TypeVector = 23
    TypeMatrix = 24
    TypeImage = 25
    TypeSampler = 26
    TypeSampledImage = 27
    TypeArray = 28
    TypeRuntimeArray = 29
    TypeStruct = 30
    TypePointer = 32
    TypeFunction = 33
    TypeForwardPointer = 39
    ConstantTrue = 41
    ConstantFalse = 42
    Constant = 43
    ConstantComposite = 44
    ConstantNull = 46
    SpecConstantTrue = 48
    SpecConstantFalse = 49
    SpecConstant = 50
    SpecConstantComposite = 51
    SpecConstantOp = 52
    Function = 54
    FunctionParameter = 55
    FunctionEnd = 56
    FunctionCall = 57
    Variable = 59
    ImageTexelPointer = 60
    Load = 61
    Store = 62
    CopyMemory = 63
    AccessChain = 65
    InBoundsAccessChain = 66
    PtrAccessChain = 67
    ArrayLength = 68
    Decorate = 71
    MemberDecorate = 72
    DecorationGroup = 73
    VectorExtractDynamic = 77
    VectorInsertDynamic = 78
    VectorShuffle = 79
    CompositeConstruct = 80
    CompositeExtract = 81
    CompositeInsert = 82
    CopyObject = 83
    Transpose = 84
    ImageSampleExplicitLod = 88
    ImageGather = 96
    ConvertFToU = 109
    ConvertFToS = 110
    ConvertSToF = 111
    ConvertUToF = 112
    UConvert = 113
    SConvert = 114
    FConvert = 115
    QuantizeToF16 = 116
    Bitcast = 124
    SNegate = 126
    FNegate = 127
    IAdd = 128
    FAdd = 129
    ISub = 130
    FSub = 131
    IMul = 132
    FMul = 133
    UDiv = 134
    SDiv = 135
    FDiv = 136
    UMod = 137
    SRem = 138
    SMod = 139
    FRem = 140
    FMod = 141
    VectorTimesScalar = 142
    MatrixTimesScalar = 143
    VectorTimesMatrix = 144
    MatrixTimesVector = 145
    MatrixTimesMatrix = 146
    OuterProduct = 147
    Dot = 148
    LogicalEqual = 164
    LogicalNotEqual = 165
    LogicalOr = 166
    LogicalAnd = 167
    LogicalNot = 168
    Select = 169
    IEqual = 170
    INotEqual = 171
    UGreaterThan = 172
    SGreaterThan = 173
    UGreaterThanEqual = 174
    SGreaterThanEqual = 175
    ULessThan = 176
    SLessThan = 177
    ULessThanEqual = 178
    SLessThanEqual = 179
    ShiftRightLogical = 194
    ShiftRightArithmetic = 195
    ShiftLeftLogical = 196
    BitwiseOr = 197
    BitwiseXor = 198
    BitwiseAnd = 199
    Not = 200
    ControlBarrier = 224
    Phi = 245
    LoopMerge = 246
    SelectionMerge = 247
    Label = 248
    Branch = 249
    BranchConditional = 250
    Switch = 251
    Return = 253
    ReturnValue = 254
    NoLine = 317
    ModuleProcessed = 330
    ExecutionModeId = 331
    GroupNonUniformFAdd = 350
    GroupNonUniformFMul = 352
    CopyLogical = 400
    TypeCooperativeMatrixKHR = 4456
    CooperativeMatrixLoadKHR = 4457
    CooperativeMatrixStoreKHR = 4458
    CooperativeMatrixMulAddKHR = 4459
    AtomicFMinEXT = 5614
    AtomicFMaxEXT = 5615
    AtomicFAddEXT = 6035


ATOMICS = frozenset({*range(227, 243), Op.AtomicFMinEXT, Op.AtomicFMaxEXT, Op.AtomicFAddEXT})
SUBGROUP_OPERATIONS = range(333, 367)
ACCESS_CHAINS = (Op.AccessChain, Op.InBoundsAccessChain, Op.PtrAccessChain)


class Decoration(IntEnum):
    RelaxedPrecision = 0
    SpecId = 1
    Block = 2
    BufferBlock = 3
    RowMajor = 4
    ArrayStride = 6
    MatrixStride = 7
    BuiltIn = 11
    Binding = 33
    DescriptorSet = 34
    Offset = 35


class Storage(IntEnum):
    UniformConstant = 0
    Uniform = 2
    Workgroup = 4
    Private = 6
    Function = 7
    PushConstant = 9
    StorageBuffer = 12


IMAGE_FORMATS = (
    *("", "rgba32f", "rgba16f", "r32f", "rgba8", "rgba8_snorm", "rg32f", "rg16f"),
    *("r11f_g11f_b10f", "r16f", "rgba16", "rgb10_a2", "rg16", "rg8", "r16", "r8"),
    *("rgba16_snorm", "rg16_snorm", "rg8_snorm", "r16_snorm", "r8_snorm"),
    *("rgba32i", "rgba16i", "rgba8i", "r32i", "rg32i", "rg16i", "rg8i", "r16i", "r8i"),
    *("rgba32ui", "rgba16ui", "rgba8ui", "r32ui", "rgb10_a2ui", "rg32ui", "rg16ui", "rg8ui"),
    *("r16ui", "r8ui", "r64ui", "r64i"),
)
"""As GLSL spells them."""

BUILT_INS = {
    **{1: "round", 2: "roundEven", 3: "trunc", 4: "abs", 6: "sign", 8: "floor", 9: "ceil"},
    **{10: "fract", 13: "sin", 14: "cos", 15: "tan", 16: "asin", 17: "acos", 18: "atan"},
    **{22: "asinh", 25: "atan2", 28: "log", 30: "log2", 35: "modf", 36: "modf"},
    **{37: "min", 40: "max", 43: "clamp", 48: "step", 79: "min", 80: "max", 81: "clamp"},
    **{54: "packSnorm", 55: "packUnorm", 56: "packSnorm", 57: "packUnorm"},
    **{58: "packHalf2x16", 62: "unpackHalf2x16"},
}
"""Of the instruction set GLSL.std.450."""
