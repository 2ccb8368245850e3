; ModuleID = 'pointers.c'
source_filename = "pointers.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.codec = type { i8, ptr, ptr }
%struct.outer = type { i16, %struct.codec, ptr }

$__covrec_B61BF6045FCFB90Fu = comdat any

$__covrec_40048ACD5D86CC4Du = comdat any

$__covrec_8A5337364792C331u = comdat any

$__covrec_CFDAC7D24CDE8382u = comdat any

$__covrec_DFC710052EC31F79u = comdat any

$__covrec_F657C9E5603D1610u = comdat any

$__covrec_54399D2F0409AAE4u = comdat any

@padded = dso_local global [2 x { i8, [7 x i8], ptr, ptr }] [{ i8, [7 x i8], ptr, ptr } { i8 1, [7 x i8] zeroinitializer, ptr @one, ptr @two }, { i8, [7 x i8], ptr, ptr } { i8 2, [7 x i8] zeroinitializer, ptr @cast, ptr null }], align 16
@nested = dso_local global { i16, [6 x i8], { i8, [7 x i8], ptr, ptr }, ptr } { i16 1, [6 x i8] zeroinitializer, { i8, [7 x i8], ptr, ptr } { i8 2, [7 x i8] zeroinitializer, ptr null, ptr @one }, ptr @three }, align 8
@__profn_reads = private constant [5 x i8] c"reads"
@.src = private unnamed_addr constant [11 x i8] c"pointers.c\00", align 1
@0 = private unnamed_addr constant { i16, i16, [12 x i8] } { i16 -1, i16 0, [12 x i8] c"'int (int)'\00" }
@__profn_writes = private constant [6 x i8] c"writes"
@__profn_ends = private constant [4 x i8] c"ends"
@__profn_pointers.c_one = private constant [14 x i8] c"pointers.c:one"
@__profn_pointers.c_two = private constant [14 x i8] c"pointers.c:two"
@__profn_pointers.c_cast = private constant [15 x i8] c"pointers.c:cast"
@__profn_pointers.c_three = private constant [16 x i8] c"pointers.c:three"
@__covrec_B61BF6045FCFB90Fu = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 -5324391635787728625, i32 9, i64 24, i64 -4470872769016515773, [9 x i8] c"\01\01\00\01\01\09 \00:" }>, section "__llvm_covfun", comdat, align 8
@__covrec_40048ACD5D86CC4Du = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 4612964532976274509, i32 9, i64 24, i64 -4470872769016515773, [9 x i8] c"\01\01\00\01\01\0A!\00<" }>, section "__llvm_covfun", comdat, align 8
@__covrec_8A5337364792C331u = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 -8479372967139949775, i32 9, i64 24, i64 -4470872769016515773, [9 x i8] c"\01\01\00\01\01\0B\1F\02\02" }>, section "__llvm_covfun", comdat, align 8
@__covrec_CFDAC7D24CDE8382u = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 -3469240856888835198, i32 9, i64 24, i64 -4470872769016515773, [9 x i8] c"\01\01\00\01\01\02\17\00$" }>, section "__llvm_covfun", comdat, align 8
@__covrec_DFC710052EC31F79u = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 -2321869468440780935, i32 9, i64 24, i64 -4470872769016515773, [9 x i8] c"\01\01\00\01\01\03\17\00$" }>, section "__llvm_covfun", comdat, align 8
@__covrec_F657C9E5603D1610u = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 -695865630406142448, i32 9, i64 24, i64 -4470872769016515773, [9 x i8] c"\01\01\00\01\01\05\19\00&" }>, section "__llvm_covfun", comdat, align 8
@__covrec_54399D2F0409AAE4u = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 6069054798115220196, i32 9, i64 24, i64 -4470872769016515773, [9 x i8] c"\01\01\00\01\01\04\19\00&" }>, section "__llvm_covfun", comdat, align 8
@__llvm_coverage_mapping = private constant { { i32, i32, i32, i32 }, [23 x i8] } { { i32, i32, i32, i32 } { i32 0, i32 23, i32 0, i32 6 }, [23 x i8] c"\02\0C\14x\DAc\E0*\C8\CF\CC+I-*\D6K\06\00\17\9C\04\10" }, section "__llvm_covmap", align 8
@llvm.used = appending global [8 x ptr] [ptr @__covrec_B61BF6045FCFB90Fu, ptr @__covrec_40048ACD5D86CC4Du, ptr @__covrec_8A5337364792C331u, ptr @__covrec_CFDAC7D24CDE8382u, ptr @__covrec_DFC710052EC31F79u, ptr @__covrec_F657C9E5603D1610u, ptr @__covrec_54399D2F0409AAE4u, ptr @__llvm_coverage_mapping], section "llvm.metadata"

; Function Attrs: noinline nounwind optnone uwtable
define internal i32 @one(i32 noundef %0) #0 !dbg !13 !type !16 !type !17 !PGOFuncName !18 {
  %2 = alloca i32, align 4
  store i32 %0, ptr %2, align 4
  call void @llvm.instrprof.increment(ptr @__profn_pointers.c_one, i64 24, i32 1, i32 0), !dbg !19
  %3 = load i32, ptr %2, align 4, !dbg !20
  ret i32 %3, !dbg !20
}

; Function Attrs: noinline nounwind optnone uwtable
define internal i32 @two(i32 noundef %0) #0 !dbg !21 !type !16 !type !17 !PGOFuncName !22 {
  %2 = alloca i32, align 4
  store i32 %0, ptr %2, align 4
  call void @llvm.instrprof.increment(ptr @__profn_pointers.c_two, i64 24, i32 1, i32 0), !dbg !23
  %3 = load i32, ptr %2, align 4, !dbg !24
  ret i32 %3, !dbg !24
}

; Function Attrs: noinline nounwind optnone uwtable
define internal i32 @cast(i64 noundef %0) #0 !dbg !25 !type !26 !type !27 !PGOFuncName !28 {
  %2 = alloca i64, align 8
  store i64 %0, ptr %2, align 8
  call void @llvm.instrprof.increment(ptr @__profn_pointers.c_cast, i64 24, i32 1, i32 0), !dbg !29
  ret i32 0, !dbg !30
}

; Function Attrs: noinline nounwind optnone uwtable
define internal i32 @three(i32 noundef %0) #0 !dbg !31 !type !16 !type !17 !PGOFuncName !32 {
  %2 = alloca i32, align 4
  store i32 %0, ptr %2, align 4
  call void @llvm.instrprof.increment(ptr @__profn_pointers.c_three, i64 24, i32 1, i32 0), !dbg !33
  %3 = load i32, ptr %2, align 4, !dbg !34
  ret i32 %3, !dbg !34
}

; Function Attrs: noinline nounwind optnone uwtable
define dso_local i32 @reads(ptr noundef %0) #0 !dbg !35 !type !36 !type !37 {
  %2 = alloca ptr, align 8
  store ptr %0, ptr %2, align 8
  call void @llvm.instrprof.increment(ptr @__profn_reads, i64 24, i32 1, i32 0), !dbg !38
  %3 = load ptr, ptr %2, align 8, !dbg !39
  %4 = getelementptr inbounds nuw %struct.codec, ptr %3, i32 0, i32 1, !dbg !39
  %5 = load ptr, ptr %4, align 8, !dbg !39
  %6 = call i1 @llvm.type.test(ptr %5, metadata !"_ZTSFiiE"), !dbg !39, !nosanitize !15
  br i1 %6, label %8, label %7, !dbg !39, !prof !40, !nosanitize !15

7:                                                ; preds = %1
  call void @llvm.ubsantrap(i8 2) #4, !dbg !41, !nosanitize !15
  unreachable, !dbg !41, !nosanitize !15

8:                                                ; preds = %1
  %9 = call i32 %5(i32 noundef 1), !dbg !39
  ret i32 %9, !dbg !39
}

; Function Attrs: nounwind
declare void @llvm.instrprof.increment(ptr, i64, i32, i32) #1

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i1 @llvm.type.test(ptr, metadata) #2

; Function Attrs: cold noreturn nounwind memory(inaccessiblemem: write)
declare void @llvm.ubsantrap(i8 immarg) #3

; Function Attrs: noinline nounwind optnone uwtable
define dso_local i32 @writes(ptr noundef %0) #0 !dbg !44 !type !36 !type !37 {
  %2 = alloca ptr, align 8
  store ptr %0, ptr %2, align 8
  call void @llvm.instrprof.increment(ptr @__profn_writes, i64 24, i32 1, i32 0), !dbg !45
  %3 = load ptr, ptr %2, align 8, !dbg !46
  %4 = getelementptr inbounds nuw %struct.codec, ptr %3, i32 0, i32 2, !dbg !46
  %5 = load ptr, ptr %4, align 8, !dbg !46
  %6 = call i1 @llvm.type.test(ptr %5, metadata !"_ZTSFiiE"), !dbg !46, !nosanitize !15
  br i1 %6, label %8, label %7, !dbg !46, !prof !40, !nosanitize !15

7:                                                ; preds = %1
  call void @llvm.ubsantrap(i8 2) #4, !dbg !47, !nosanitize !15
  unreachable, !dbg !47, !nosanitize !15

8:                                                ; preds = %1
  %9 = call i32 %5(i32 noundef 2), !dbg !46
  ret i32 %9, !dbg !46
}

; Function Attrs: noinline nounwind optnone uwtable
define dso_local i32 @ends(ptr noundef %0) #0 !dbg !48 !type !49 !type !37 {
  %2 = alloca ptr, align 8
  store ptr %0, ptr %2, align 8
  call void @llvm.instrprof.increment(ptr @__profn_ends, i64 24, i32 1, i32 0), !dbg !50
  %3 = load ptr, ptr %2, align 8, !dbg !51
  %4 = getelementptr inbounds nuw %struct.outer, ptr %3, i32 0, i32 2, !dbg !51
  %5 = load ptr, ptr %4, align 8, !dbg !51
  %6 = call i1 @llvm.type.test(ptr %5, metadata !"_ZTSFiiE"), !dbg !51, !nosanitize !15
  br i1 %6, label %8, label %7, !dbg !51, !prof !40, !nosanitize !15

7:                                                ; preds = %1
  call void @llvm.ubsantrap(i8 2) #4, !dbg !52, !nosanitize !15
  unreachable, !dbg !52, !nosanitize !15

8:                                                ; preds = %1
  %9 = call i32 %5(i32 noundef 3), !dbg !51
  %10 = call i32 @two(i32 noundef 4), !dbg !51
  %11 = add nsw i32 %9, %10, !dbg !51
  ret i32 %11, !dbg !51
}

attributes #0 = { noinline nounwind optnone uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nounwind }
attributes #2 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #3 = { cold noreturn nounwind memory(inaccessiblemem: write) }
attributes #4 = { nomerge noreturn nounwind }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3, !4, !5, !6, !7, !8, !9, !10, !11}
!llvm.ident = !{!12}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, producer: "Debian clang version 22.1.8 (1~deb12u1)", isOptimized: false, runtimeVersion: 0, emissionKind: LineTablesOnly, splitDebugInlining: false, nameTableKind: None)
!1 = !DIFile(filename: "pointers.c", directory: ".", checksumkind: CSK_MD5, checksum: "1b7b92efe25bdeb3e91f25239a261514")
!2 = !{i32 2, !"EnableValueProfiling", i32 0}
!3 = !{i32 7, !"Dwarf Version", i32 5}
!4 = !{i32 2, !"Debug Info Version", i32 3}
!5 = !{i32 1, !"wchar_size", i32 4}
!6 = !{i32 1, !"Virtual Function Elim", i32 0}
!7 = !{i32 4, !"CFI Canonical Jump Tables", i32 0}
!8 = !{i32 8, !"PIC Level", i32 2}
!9 = !{i32 7, !"PIE Level", i32 2}
!10 = !{i32 7, !"uwtable", i32 2}
!11 = !{i32 7, !"frame-pointer", i32 2}
!12 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!13 = distinct !DISubprogram(name: "one", scope: !1, file: !1, line: 2, type: !14, scopeLine: 2, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0)
!14 = !DISubroutineType(types: !15)
!15 = !{}
!16 = !{i64 0, !"_ZTSFiiE"}
!17 = !{i64 0, !"_ZTSFiiE.generalized"}
!18 = !{!"pointers.c:one"}
!19 = !DILocation(line: 0, scope: !13)
!20 = !DILocation(line: 2, scope: !13)
!21 = distinct !DISubprogram(name: "two", scope: !1, file: !1, line: 3, type: !14, scopeLine: 3, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0)
!22 = !{!"pointers.c:two"}
!23 = !DILocation(line: 0, scope: !21)
!24 = !DILocation(line: 3, scope: !21)
!25 = distinct !DISubprogram(name: "cast", scope: !1, file: !1, line: 5, type: !14, scopeLine: 5, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0)
!26 = !{i64 0, !"_ZTSFilE"}
!27 = !{i64 0, !"_ZTSFilE.generalized"}
!28 = !{!"pointers.c:cast"}
!29 = !DILocation(line: 0, scope: !25)
!30 = !DILocation(line: 5, scope: !25)
!31 = distinct !DISubprogram(name: "three", scope: !1, file: !1, line: 4, type: !14, scopeLine: 4, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0)
!32 = !{!"pointers.c:three"}
!33 = !DILocation(line: 0, scope: !31)
!34 = !DILocation(line: 4, scope: !31)
!35 = distinct !DISubprogram(name: "reads", scope: !1, file: !1, line: 9, type: !14, scopeLine: 9, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !0)
!36 = !{i64 0, !"_ZTSFiP5codecE"}
!37 = !{i64 0, !"_ZTSFiPvE.generalized"}
!38 = !DILocation(line: 0, scope: !35)
!39 = !DILocation(line: 9, scope: !35)
!40 = !{!"branch_weights", i32 1048575, i32 1}
!41 = !DILocation(line: 0, scope: !42, inlinedAt: !39)
!42 = distinct !DISubprogram(name: "__clang_trap_msg$Undefined Behavior Sanitizer$Control flow integrity check failed", scope: !1, file: !1, type: !43, flags: DIFlagArtificial, spFlags: DISPFlagDefinition, unit: !0)
!43 = !DISubroutineType(types: null)
!44 = distinct !DISubprogram(name: "writes", scope: !1, file: !1, line: 10, type: !14, scopeLine: 10, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !0)
!45 = !DILocation(line: 0, scope: !44)
!46 = !DILocation(line: 10, scope: !44)
!47 = !DILocation(line: 0, scope: !42, inlinedAt: !46)
!48 = distinct !DISubprogram(name: "ends", scope: !1, file: !1, line: 11, type: !14, scopeLine: 11, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !0)
!49 = !{i64 0, !"_ZTSFiP5outerE"}
!50 = !DILocation(line: 0, scope: !48)
!51 = !DILocation(line: 12, scope: !48)
!52 = !DILocation(line: 0, scope: !42, inlinedAt: !51)
