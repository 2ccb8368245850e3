; ModuleID = 'pointers.c'
source_filename = "pointers.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.codec = type { i8, i32 (i32)*, i32 (i32)* }
%struct.outer = type { i16, %struct.codec, i32 (i32)* }

$__covrec_B61BF6045FCFB90Fu = comdat any

$__covrec_40048ACD5D86CC4Du = comdat any

$__covrec_8A5337364792C331u = comdat any

$__covrec_CFDAC7D24CDE8382u = comdat any

$__covrec_DFC710052EC31F79u = comdat any

$__covrec_F657C9E5603D1610u = comdat any

$__covrec_54399D2F0409AAE4u = comdat any

@padded = dso_local global [2 x %struct.codec] [%struct.codec { i8 1, i32 (i32)* @one, i32 (i32)* @two }, %struct.codec { i8 2, i32 (i32)* bitcast (i32 (i64)* @cast to i32 (i32)*), i32 (i32)* null }], align 16
@nested = dso_local global %struct.outer { i16 1, %struct.codec { i8 2, i32 (i32)* null, i32 (i32)* @one }, i32 (i32)* @three }, align 8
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
@__llvm_coverage_mapping = private constant { { i32, i32, i32, i32 }, [23 x i8] } { { i32, i32, i32, i32 } { i32 0, i32 23, i32 0, i32 5 }, [23 x i8] c"\02\0C\14x\DAc\E0*\C8\CF\CC+I-*\D6K\06\00\17\9C\04\10" }, section "__llvm_covmap", align 8
@llvm.used = appending global [8 x i8*] [i8* bitcast (<{ i64, i32, i64, i64, [9 x i8] }>* @__covrec_B61BF6045FCFB90Fu to i8*), i8* bitcast (<{ i64, i32, i64, i64, [9 x i8] }>* @__covrec_40048ACD5D86CC4Du to i8*), i8* bitcast (<{ i64, i32, i64, i64, [9 x i8] }>* @__covrec_8A5337364792C331u to i8*), i8* bitcast (<{ i64, i32, i64, i64, [9 x i8] }>* @__covrec_CFDAC7D24CDE8382u to i8*), i8* bitcast (<{ i64, i32, i64, i64, [9 x i8] }>* @__covrec_DFC710052EC31F79u to i8*), i8* bitcast (<{ i64, i32, i64, i64, [9 x i8] }>* @__covrec_F657C9E5603D1610u to i8*), i8* bitcast (<{ i64, i32, i64, i64, [9 x i8] }>* @__covrec_54399D2F0409AAE4u to i8*), i8* bitcast ({ { i32, i32, i32, i32 }, [23 x i8] }* @__llvm_coverage_mapping to i8*)], section "llvm.metadata"

; Function Attrs: noinline nounwind optnone uwtable
define internal i32 @one(i32 noundef %0) #0 !dbg !13 !type !16 !type !17 !PGOFuncName !18 {
  %2 = alloca i32, align 4
  store i32 %0, i32* %2, align 4
  call void @llvm.instrprof.increment(i8* getelementptr inbounds ([14 x i8], [14 x i8]* @__profn_pointers.c_one, i32 0, i32 0), i64 24, i32 1, i32 0), !dbg !19
  %3 = load i32, i32* %2, align 4, !dbg !19
  ret i32 %3, !dbg !19
}

; Function Attrs: noinline nounwind optnone uwtable
define internal i32 @two(i32 noundef %0) #0 !dbg !20 !type !16 !type !17 !PGOFuncName !21 {
  %2 = alloca i32, align 4
  store i32 %0, i32* %2, align 4
  call void @llvm.instrprof.increment(i8* getelementptr inbounds ([14 x i8], [14 x i8]* @__profn_pointers.c_two, i32 0, i32 0), i64 24, i32 1, i32 0), !dbg !22
  %3 = load i32, i32* %2, align 4, !dbg !22
  ret i32 %3, !dbg !22
}

; Function Attrs: noinline nounwind optnone uwtable
define internal i32 @cast(i64 noundef %0) #0 !dbg !23 !type !24 !type !25 !PGOFuncName !26 {
  %2 = alloca i64, align 8
  store i64 %0, i64* %2, align 8
  call void @llvm.instrprof.increment(i8* getelementptr inbounds ([15 x i8], [15 x i8]* @__profn_pointers.c_cast, i32 0, i32 0), i64 24, i32 1, i32 0), !dbg !27
  ret i32 0, !dbg !27
}

; Function Attrs: noinline nounwind optnone uwtable
define internal i32 @three(i32 noundef %0) #0 !dbg !28 !type !16 !type !17 !PGOFuncName !29 {
  %2 = alloca i32, align 4
  store i32 %0, i32* %2, align 4
  call void @llvm.instrprof.increment(i8* getelementptr inbounds ([16 x i8], [16 x i8]* @__profn_pointers.c_three, i32 0, i32 0), i64 24, i32 1, i32 0), !dbg !30
  %3 = load i32, i32* %2, align 4, !dbg !30
  ret i32 %3, !dbg !30
}

; Function Attrs: noinline nounwind optnone uwtable
define dso_local i32 @reads(%struct.codec* noundef %0) #0 !dbg !31 !type !32 !type !33 {
  %2 = alloca %struct.codec*, align 8
  store %struct.codec* %0, %struct.codec** %2, align 8
  call void @llvm.instrprof.increment(i8* getelementptr inbounds ([5 x i8], [5 x i8]* @__profn_reads, i32 0, i32 0), i64 24, i32 1, i32 0), !dbg !34
  %3 = load %struct.codec*, %struct.codec** %2, align 8, !dbg !34
  %4 = getelementptr inbounds %struct.codec, %struct.codec* %3, i32 0, i32 1, !dbg !34
  %5 = load i32 (i32)*, i32 (i32)** %4, align 8, !dbg !34
  %6 = bitcast i32 (i32)* %5 to i8*, !dbg !34, !nosanitize !15
  %7 = call i1 @llvm.type.test(i8* %6, metadata !"_ZTSFiiE"), !dbg !34, !nosanitize !15
  br i1 %7, label %9, label %8, !dbg !34, !nosanitize !15

8:                                                ; preds = %1
  call void @llvm.ubsantrap(i8 2) #4, !dbg !34, !nosanitize !15
  unreachable, !dbg !34, !nosanitize !15

9:                                                ; preds = %1
  %10 = call i32 %5(i32 noundef 1), !dbg !34
  ret i32 %10, !dbg !34
}

; Function Attrs: nounwind
declare void @llvm.instrprof.increment(i8*, i64, i32, i32) #1

; Function Attrs: nofree nosync nounwind readnone speculatable willreturn
declare i1 @llvm.type.test(i8*, metadata) #2

; Function Attrs: cold noreturn nounwind
declare void @llvm.ubsantrap(i8 immarg) #3

; Function Attrs: noinline nounwind optnone uwtable
define dso_local i32 @writes(%struct.codec* noundef %0) #0 !dbg !35 !type !32 !type !33 {
  %2 = alloca %struct.codec*, align 8
  store %struct.codec* %0, %struct.codec** %2, align 8
  call void @llvm.instrprof.increment(i8* getelementptr inbounds ([6 x i8], [6 x i8]* @__profn_writes, i32 0, i32 0), i64 24, i32 1, i32 0), !dbg !36
  %3 = load %struct.codec*, %struct.codec** %2, align 8, !dbg !36
  %4 = getelementptr inbounds %struct.codec, %struct.codec* %3, i32 0, i32 2, !dbg !36
  %5 = load i32 (i32)*, i32 (i32)** %4, align 8, !dbg !36
  %6 = bitcast i32 (i32)* %5 to i8*, !dbg !36, !nosanitize !15
  %7 = call i1 @llvm.type.test(i8* %6, metadata !"_ZTSFiiE"), !dbg !36, !nosanitize !15
  br i1 %7, label %9, label %8, !dbg !36, !nosanitize !15

8:                                                ; preds = %1
  call void @llvm.ubsantrap(i8 2) #4, !dbg !36, !nosanitize !15
  unreachable, !dbg !36, !nosanitize !15

9:                                                ; preds = %1
  %10 = call i32 %5(i32 noundef 2), !dbg !36
  ret i32 %10, !dbg !36
}

; Function Attrs: noinline nounwind optnone uwtable
define dso_local i32 @ends(%struct.outer* noundef %0) #0 !dbg !37 !type !38 !type !33 {
  %2 = alloca %struct.outer*, align 8
  store %struct.outer* %0, %struct.outer** %2, align 8
  call void @llvm.instrprof.increment(i8* getelementptr inbounds ([4 x i8], [4 x i8]* @__profn_ends, i32 0, i32 0), i64 24, i32 1, i32 0), !dbg !39
  %3 = load %struct.outer*, %struct.outer** %2, align 8, !dbg !40
  %4 = getelementptr inbounds %struct.outer, %struct.outer* %3, i32 0, i32 2, !dbg !40
  %5 = load i32 (i32)*, i32 (i32)** %4, align 8, !dbg !40
  %6 = bitcast i32 (i32)* %5 to i8*, !dbg !40, !nosanitize !15
  %7 = call i1 @llvm.type.test(i8* %6, metadata !"_ZTSFiiE"), !dbg !40, !nosanitize !15
  br i1 %7, label %9, label %8, !dbg !40, !nosanitize !15

8:                                                ; preds = %1
  call void @llvm.ubsantrap(i8 2) #4, !dbg !40, !nosanitize !15
  unreachable, !dbg !40, !nosanitize !15

9:                                                ; preds = %1
  %10 = call i32 %5(i32 noundef 3), !dbg !40
  %11 = call i32 @two(i32 noundef 4), !dbg !40
  %12 = add nsw i32 %10, %11, !dbg !40
  ret i32 %12, !dbg !40
}

attributes #0 = { noinline nounwind optnone uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nounwind }
attributes #2 = { nofree nosync nounwind readnone speculatable willreturn }
attributes #3 = { cold noreturn nounwind }
attributes #4 = { noreturn nounwind }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3, !4, !5, !6, !7, !8, !9, !10, !11}
!llvm.ident = !{!12}

!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, producer: "Debian clang version 14.0.6", isOptimized: false, runtimeVersion: 0, emissionKind: LineTablesOnly, splitDebugInlining: false, nameTableKind: None)
!1 = !DIFile(filename: "pointers.c", directory: ".", checksumkind: CSK_MD5, checksum: "1b7b92efe25bdeb3e91f25239a261514")
!2 = !{i32 2, !"EnableValueProfiling", i32 0}
!3 = !{i32 7, !"Dwarf Version", i32 5}
!4 = !{i32 2, !"Debug Info Version", i32 3}
!5 = !{i32 1, !"wchar_size", i32 4}
!6 = !{i32 1, !"Virtual Function Elim", i32 0}
!7 = !{i32 4, !"CFI Canonical Jump Tables", i32 0}
!8 = !{i32 7, !"PIC Level", i32 2}
!9 = !{i32 7, !"PIE Level", i32 2}
!10 = !{i32 7, !"uwtable", i32 1}
!11 = !{i32 7, !"frame-pointer", i32 2}
!12 = !{!"Debian clang version 14.0.6"}
!13 = distinct !DISubprogram(name: "one", scope: !1, file: !1, line: 2, type: !14, scopeLine: 2, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0, retainedNodes: !15)
!14 = !DISubroutineType(types: !15)
!15 = !{}
!16 = !{i64 0, !"_ZTSFiiE"}
!17 = !{i64 0, !"_ZTSFiiE.generalized"}
!18 = !{!"pointers.c:one"}
!19 = !DILocation(line: 2, scope: !13)
!20 = distinct !DISubprogram(name: "two", scope: !1, file: !1, line: 3, type: !14, scopeLine: 3, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0, retainedNodes: !15)
!21 = !{!"pointers.c:two"}
!22 = !DILocation(line: 3, scope: !20)
!23 = distinct !DISubprogram(name: "cast", scope: !1, file: !1, line: 5, type: !14, scopeLine: 5, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0, retainedNodes: !15)
!24 = !{i64 0, !"_ZTSFilE"}
!25 = !{i64 0, !"_ZTSFilE.generalized"}
!26 = !{!"pointers.c:cast"}
!27 = !DILocation(line: 5, scope: !23)
!28 = distinct !DISubprogram(name: "three", scope: !1, file: !1, line: 4, type: !14, scopeLine: 4, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0, retainedNodes: !15)
!29 = !{!"pointers.c:three"}
!30 = !DILocation(line: 4, scope: !28)
!31 = distinct !DISubprogram(name: "reads", scope: !1, file: !1, line: 9, type: !14, scopeLine: 9, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !15)
!32 = !{i64 0, !"_ZTSFiP5codecE"}
!33 = !{i64 0, !"_ZTSFiPvE.generalized"}
!34 = !DILocation(line: 9, scope: !31)
!35 = distinct !DISubprogram(name: "writes", scope: !1, file: !1, line: 10, type: !14, scopeLine: 10, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !15)
!36 = !DILocation(line: 10, scope: !35)
!37 = distinct !DISubprogram(name: "ends", scope: !1, file: !1, line: 11, type: !14, scopeLine: 11, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !15)
!38 = !{i64 0, !"_ZTSFiP5outerE"}
!39 = !DILocation(line: 11, scope: !37)
!40 = !DILocation(line: 12, scope: !37)
