"""The Python front: each public function wires the layers below together."""
