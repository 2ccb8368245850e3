; ModuleID = 'classes.cpp'
source_filename = "classes.cpp"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.Square = type { %struct.Shape }
%struct.Shape = type { i32 (...)** }

$__covrec_60089829AF475E6Au = comdat any

$__covrec_E23A6E1CE18B7CA7u = comdat any

$__covrec_B6FCDD58AD5221F3u = comdat any

@__profn__ZN6Square4areaEv = private constant [17 x i8] c"_ZN6Square4areaEv"
@__profn__ZN6Square5sidesEv = private constant [18 x i8] c"_ZN6Square5sidesEv"
@__profn__Z7measureR5Shape = private constant [17 x i8] c"_Z7measureR5Shape"
@_ZTV6Square = dso_local unnamed_addr constant { [4 x i8*] } { [4 x i8*] [i8* null, i8* bitcast ({ i8*, i8*, i8* }* @_ZTI6Square to i8*), i8* bitcast (i32 (%struct.Square*)* @_ZN6Square4areaEv to i8*), i8* bitcast (i32 (%struct.Square*)* @_ZN6Square5sidesEv to i8*)] }, align 8, !type !0, !type !1, !type !2, !type !3, !type !4, !type !5
@_ZTVN10__cxxabiv120__si_class_type_infoE = external global i8*
@_ZTS6Square = dso_local constant [8 x i8] c"6Square\00", align 1
@_ZTI5Shape = external constant i8*
@_ZTI6Square = dso_local constant { i8*, i8*, i8* } { i8* bitcast (i8** getelementptr inbounds (i8*, i8** @_ZTVN10__cxxabiv120__si_class_type_infoE, i64 2) to i8*), i8* getelementptr inbounds ([8 x i8], [8 x i8]* @_ZTS6Square, i32 0, i32 0), i8* bitcast (i8** @_ZTI5Shape to i8*) }, align 8
@__covrec_60089829AF475E6Au = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 6919948132256538218, i32 9, i64 24, i64 -5772169345748562432, [9 x i8] c"\01\01\00\01\01\03\14\00!" }>, section "__llvm_covfun", comdat, align 8
@__covrec_E23A6E1CE18B7CA7u = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 -2145281202166465369, i32 9, i64 24, i64 -5772169345748562432, [9 x i8] c"\01\01\00\01\01\04\15\00\22" }>, section "__llvm_covfun", comdat, align 8
@__covrec_B6FCDD58AD5221F3u = linkonce_odr hidden constant <{ i64, i32, i64, i64, [9 x i8] }> <{ i64 -5261086891740880397, i32 9, i64 24, i64 -5772169345748562432, [9 x i8] c"\01\01\00\01\01\05\1B\02\02" }>, section "__llvm_covfun", comdat, align 8
@__llvm_coverage_mapping = private constant { { i32, i32, i32, i32 }, [24 x i8] } { { i32, i32, i32, i32 } { i32 0, i32 24, i32 0, i32 5 }, [24 x i8] c"\02\0D\15x\DAc\E0N\CEI,.N-\D6K.(\00\00\1A\FE\04k" }, section "__llvm_covmap", align 8
@llvm.used = appending global [4 x i8*] [i8* bitcast (<{ i64, i32, i64, i64, [9 x i8] }>* @__covrec_60089829AF475E6Au to i8*), i8* bitcast (<{ i64, i32, i64, i64, [9 x i8] }>* @__covrec_E23A6E1CE18B7CA7u to i8*), i8* bitcast (<{ i64, i32, i64, i64, [9 x i8] }>* @__covrec_B6FCDD58AD5221F3u to i8*), i8* bitcast ({ { i32, i32, i32, i32 }, [24 x i8] }* @__llvm_coverage_mapping to i8*)], section "llvm.metadata"

; Function Attrs: mustprogress noinline nounwind optnone uwtable
define dso_local noundef i32 @_ZN6Square4areaEv(%struct.Square* noundef nonnull align 8 dereferenceable(8) %0) unnamed_addr #0 align 2 !dbg !19 {
  %2 = alloca %struct.Square*, align 8
  store %struct.Square* %0, %struct.Square** %2, align 8
  %3 = load %struct.Square*, %struct.Square** %2, align 8
  call void @llvm.instrprof.increment(i8* getelementptr inbounds ([17 x i8], [17 x i8]* @__profn__ZN6Square4areaEv, i32 0, i32 0), i64 24, i32 1, i32 0), !dbg !22
  ret i32 1, !dbg !22
}

; Function Attrs: nounwind
declare void @llvm.instrprof.increment(i8*, i64, i32, i32) #1

; Function Attrs: mustprogress noinline nounwind optnone uwtable
define dso_local noundef i32 @_ZN6Square5sidesEv(%struct.Square* noundef nonnull align 8 dereferenceable(8) %0) unnamed_addr #0 align 2 !dbg !23 {
  %2 = alloca %struct.Square*, align 8
  store %struct.Square* %0, %struct.Square** %2, align 8
  %3 = load %struct.Square*, %struct.Square** %2, align 8
  call void @llvm.instrprof.increment(i8* getelementptr inbounds ([18 x i8], [18 x i8]* @__profn__ZN6Square5sidesEv, i32 0, i32 0), i64 24, i32 1, i32 0), !dbg !24
  ret i32 4, !dbg !24
}

; Function Attrs: mustprogress noinline optnone uwtable
define dso_local noundef i32 @_Z7measureR5Shape(%struct.Shape* noundef nonnull align 8 dereferenceable(8) %0) #2 !dbg !25 !type !26 !type !27 {
  %2 = alloca %struct.Shape*, align 8
  store %struct.Shape* %0, %struct.Shape** %2, align 8
  call void @llvm.instrprof.increment(i8* getelementptr inbounds ([17 x i8], [17 x i8]* @__profn__Z7measureR5Shape, i32 0, i32 0), i64 24, i32 1, i32 0), !dbg !28
  %3 = load %struct.Shape*, %struct.Shape** %2, align 8, !dbg !29
  %4 = bitcast %struct.Shape* %3 to i32 (%struct.Shape*)***, !dbg !29
  %5 = load i32 (%struct.Shape*)**, i32 (%struct.Shape*)*** %4, align 8, !dbg !29
  %6 = bitcast i32 (%struct.Shape*)** %5 to i8*, !dbg !29
  %7 = call i1 @llvm.type.test(i8* %6, metadata !"_ZTS5Shape"), !dbg !29
  call void @llvm.assume(i1 %7), !dbg !29
  %8 = getelementptr inbounds i32 (%struct.Shape*)*, i32 (%struct.Shape*)** %5, i64 1, !dbg !29
  %9 = load i32 (%struct.Shape*)*, i32 (%struct.Shape*)** %8, align 8, !dbg !29
  %10 = call noundef i32 %9(%struct.Shape* noundef nonnull align 8 dereferenceable(8) %3), !dbg !29
  ret i32 %10, !dbg !29
}

; Function Attrs: nofree nosync nounwind readnone speculatable willreturn
declare i1 @llvm.type.test(i8*, metadata) #3

; Function Attrs: inaccessiblememonly nofree nosync nounwind willreturn
declare void @llvm.assume(i1 noundef) #4

attributes #0 = { mustprogress noinline nounwind optnone uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nounwind }
attributes #2 = { mustprogress noinline optnone uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #3 = { nofree nosync nounwind readnone speculatable willreturn }
attributes #4 = { inaccessiblememonly nofree nosync nounwind willreturn }

!llvm.dbg.cu = !{!6}
!llvm.module.flags = !{!8, !9, !10, !11, !12, !13, !14, !15, !16, !17}
!llvm.ident = !{!18}

!0 = !{i64 16, !"_ZTS5Shape"}
!1 = !{i64 16, !"_ZTSM5ShapeFivE.virtual"}
!2 = !{i64 24, !"_ZTSM5ShapeFivE.virtual"}
!3 = !{i64 16, !"_ZTS6Square"}
!4 = !{i64 16, !"_ZTSM6SquareFivE.virtual"}
!5 = !{i64 24, !"_ZTSM6SquareFivE.virtual"}
!6 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !7, producer: "Debian clang version 14.0.6", isOptimized: false, runtimeVersion: 0, emissionKind: LineTablesOnly, splitDebugInlining: false, nameTableKind: None)
!7 = !DIFile(filename: "classes.cpp", directory: ".", checksumkind: CSK_MD5, checksum: "e7c300fb55518ecc9408d667a256f0af")
!8 = !{i32 2, !"EnableValueProfiling", i32 0}
!9 = !{i32 7, !"Dwarf Version", i32 5}
!10 = !{i32 2, !"Debug Info Version", i32 3}
!11 = !{i32 1, !"wchar_size", i32 4}
!12 = !{i32 1, !"Virtual Function Elim", i32 0}
!13 = !{i32 4, !"CFI Canonical Jump Tables", i32 0}
!14 = !{i32 7, !"PIC Level", i32 2}
!15 = !{i32 7, !"PIE Level", i32 2}
!16 = !{i32 7, !"uwtable", i32 1}
!17 = !{i32 7, !"frame-pointer", i32 2}
!18 = !{!"Debian clang version 14.0.6"}
!19 = distinct !DISubprogram(name: "area", scope: !7, file: !7, line: 3, type: !20, scopeLine: 3, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !6, retainedNodes: !21)
!20 = !DISubroutineType(types: !21)
!21 = !{}
!22 = !DILocation(line: 3, scope: !19)
!23 = distinct !DISubprogram(name: "sides", scope: !7, file: !7, line: 4, type: !20, scopeLine: 4, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !6, retainedNodes: !21)
!24 = !DILocation(line: 4, scope: !23)
!25 = distinct !DISubprogram(name: "measure", scope: !7, file: !7, line: 5, type: !20, scopeLine: 5, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !6, retainedNodes: !21)
!26 = !{i64 0, !"_ZTSFiR5ShapeE"}
!27 = !{i64 0, !"_ZTSFiR5ShapeE.generalized"}
!28 = !DILocation(line: 5, scope: !25)
!29 = !DILocation(line: 6, scope: !25)
