struct Shape { virtual int area(); virtual int sides(); };
struct Square : Shape { int area() override; int sides() override; };
int Square::area() { return 1; }
int Square::sides() { return 4; }
int measure(Shape &shape) {
    return shape.sides();
}
