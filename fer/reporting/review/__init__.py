"""The page of `fer review`: each test sample as a method saw it, the worst errors first."""
